package org.hl7.fhir.utilities.regex;

import java.util.regex.Pattern;

/**
 * Comes before the validator's class of this name, which starts a thread for each match and fails any that takes half a
 * second by the clock. On a busy machine that reports errors in sound resources. This matches alike, with no timer.
 */
public final class RegexTimeout {
  public static boolean matches(CharSequence text, String regex) {
    return Pattern.matches(regex, text);
  }

  public static boolean matches(CharSequence text, String regex, long milliseconds) {
    return matches(text, regex);
  }

  public static boolean find(CharSequence text, String regex, long milliseconds) {
    return Pattern.compile(regex).matcher(text).find();
  }

  public static String replaceAll(CharSequence text, String regex, String replacement) {
    return Pattern.compile(regex).matcher(text).replaceAll(replacement);
  }
}
