<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>chartgate</groupId>
  <artifactId>benchmark-peers</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.github.linuxforhealth</groupId>
      <artifactId>hl7v2-fhir-converter</artifactId>
      <version>1.0.19</version>
    </dependency>
  </dependencies>
</project>
