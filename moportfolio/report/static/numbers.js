// The one parser for numbers that users type into a page.

const SCALE_EXPONENTS = { k: 3, m: 6, mn: 6, b: 9, bn: 9 };
const TYPED_NUMBER = /^([-+]?)[$€£¥]? ?([\d.,' ]*\d[.,]?) ?(k|mn?|bn?|%)? ?[$€£¥]?$/;
// Pages show numbers as 1,234.5, so that form is tried first: "1,234" has no decimals, and "900,5" has one.
const DIGIT_FORMS = [
  /^([1-9]\d{0,2}(?:[, ']\d{3})+|\d*)(?:\.(\d*))?$/,
  /^([1-9]\d{0,2}(?:[. ']\d{3})+|\d*)(?:,(\d*))?$/,
];

/**
 * Parse text such as "1 000", "900,5", "$120M" or "30%". Return null if it is not a number.
 * `text` is the exact number as pages show it, and `value` is the number before any percent sign.
 * @param {string} typed
 * @returns {{value: number, text: string, isPercent: boolean} | null}
 */
export function parseTypedNumber(typed) {
  const normalized = typed.normalize("NFKC").trim().toLowerCase().replace(/[−–]/g, "-").replaceAll("’", "'");
  const [, sign, digits = "x", suffix] = TYPED_NUMBER.exec(normalized) ?? [];
  const parts = DIGIT_FORMS.map((form) => form.exec(digits)).find(Boolean);
  if (!parts) return null;
  const exponent = SCALE_EXPONENTS[suffix] ?? 0;
  const decimals = (parts[2] ?? "").padEnd(exponent, "0");
  const whole = BigInt(parts[1].replace(/\D/g, "") + decimals.slice(0, exponent));
  const fraction = decimals.slice(exponent).replace(/0+$/, "");
  const text = `${sign === "-" ? "-" : ""}${whole.toLocaleString("en-US")}${fraction && `.${fraction}`}`;
  const isPercent = suffix === "%";
  return { value: Number(text.replaceAll(",", "")), text: isPercent ? `${text}%` : text, isPercent };
}
