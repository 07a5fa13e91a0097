package chartgate;

import ca.uhn.fhir.context.FhirContext;
import ca.uhn.fhir.context.support.DefaultProfileValidationSupport;
import ca.uhn.fhir.validation.FhirValidator;
import ca.uhn.fhir.validation.ResultSeverityEnum;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import org.hl7.fhir.common.hapi.validation.support.CommonCodeSystemsTerminologyService;
import org.hl7.fhir.common.hapi.validation.support.InMemoryTerminologyServerValidationSupport;
import org.hl7.fhir.common.hapi.validation.support.ValidationSupportChain;
import org.hl7.fhir.common.hapi.validation.validator.FhirInstanceValidator;

/** {@code run validate FILE}: prints a line of JSON for each error against base R4. Lines count from 1. */
public final class Validate {
  private static final Set<ResultSeverityEnum> REPORTED = Set.of(ResultSeverityEnum.ERROR, ResultSeverityEnum.FATAL);

  public static void main(String[] args) throws IOException {
    var resources = Files.readAllLines(Path.of(args[0]));
    var validator = offlineValidator();
    for (int line = 1; line <= resources.size(); line++) {
      check(validator, line, resources.get(line - 1));
    }
    // HAPI's idle cache threads would otherwise delay the exit.
    System.exit(0);
  }

  private static FhirValidator offlineValidator() {
    var fhir = FhirContext.forR4();
    var module = new FhirInstanceValidator(new ValidationSupportChain(
        new DefaultProfileValidationSupport(fhir),
        new CommonCodeSystemsTerminologyService(fhir),
        new InMemoryTerminologyServerValidationSupport(fhir)));
    // Only the base specification is at hand, which is no fault of a resource that claims US Core.
    module.setErrorForUnknownProfiles(false);
    return fhir.newValidator().registerValidatorModule(module);
  }

  private static void check(FhirValidator validator, int line, String resource) {
    try {
      for (var issue : validator.validateWithResult(resource).getMessages()) {
        if (REPORTED.contains(issue.getSeverity())) {
          report(line, issue.getLocationString(), issue.getMessage());
        }
      }
    } catch (RuntimeException unreadable) {
      report(line, null, unreadable.toString());
    }
  }

  private static void report(int line, String location, String message) {
    var issue = JsonNodeFactory.instance.objectNode();
    issue.put("line", line).put("location", location == null ? "" : location).put("message", message);
    System.out.println(issue);
  }
}
