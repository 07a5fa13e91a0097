import io.github.linuxforhealth.hl7.HL7ToFHIRConverter;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;

/** Converts a file of messages, one to a line, and prints how many a second of this thread's time did once warm. */
class Convert {
  public static void main(String[] arguments) throws Exception {
    var messages = Files.readString(Path.of(arguments[0])).split("\n");
    var converter = new HL7ToFHIRConverter();
    var clock = ManagementFactory.getThreadMXBean();
    int warm = messages.length * 2 / 3;
    long began = 0;
    for (int number = 0; number < messages.length; number++) {
      if (number == warm) began = clock.getCurrentThreadCpuTime();
      if (!converter.convert(messages[number]).contains("Patient")) throw new IllegalStateException("no patient");
    }
    System.out.println((messages.length - warm) * 1e9 / (clock.getCurrentThreadCpuTime() - began));
  }
}
