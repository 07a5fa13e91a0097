package chartgate;

import ca.uhn.fhir.context.FhirContext;
import ca.uhn.fhir.context.support.DefaultProfileValidationSupport;
import ca.uhn.fhir.validation.FhirValidator;
import ca.uhn.fhir.validation.ResultSeverityEnum;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Set;
import org.hl7.fhir.common.hapi.validation.support.CommonCodeSystemsTerminologyService;
import org.hl7.fhir.common.hapi.validation.support.InMemoryTerminologyServerValidationSupport;
import org.hl7.fhir.common.hapi.validation.support.ValidationSupportChain;
import org.hl7.fhir.common.hapi.validation.validator.FhirInstanceValidator;

/** {@code run validate}: answers each line of input, a resource, with a line that lists its errors against base R4. */
public final class Validate {
  private static final Set<ResultSeverityEnum> REPORTED = Set.of(ResultSeverityEnum.ERROR, ResultSeverityEnum.FATAL);

  public static void main(String[] args) {
    var validator = offlineValidator();
    new BufferedReader(new InputStreamReader(System.in)).lines()
        .forEach(resource -> System.out.println(errorsIn(validator, resource)));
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

  private static ArrayNode errorsIn(FhirValidator validator, String resource) {
    var errors = JsonNodeFactory.instance.arrayNode();
    try {
      for (var issue : validator.validateWithResult(resource).getMessages()) {
        if (REPORTED.contains(issue.getSeverity())) {
          errors.addObject().put("location", issue.getLocationString()).put("message", issue.getMessage());
        }
      }
    } catch (RuntimeException unreadable) {
      errors.addObject().putNull("location").put("message", unreadable.toString());
    }
    return errors;
  }
}
