// Word search that ignores case, accents and English plural endings, and the spans that it matches.

// These scripts have no spaces between words, or attach particles to words, so they match as substrings.
const UNSEGMENTED_SCRIPTS = String.raw`[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]`;
const WORD_CHARACTER = String.raw`[[\p{L}\p{N}\p{M}]--${UNSEGMENTED_SCRIPTS}]`;
const AFTER_WORD_CHARACTER = new RegExp(`(?<=${WORD_CHARACTER})`, "vy");
const WORD_REMAINDER = new RegExp(`${WORD_CHARACTER}+`, "vy");
const IRREGULAR_PLURALS = [
  ["child", "children"],
  ["man", "men"],
  ["woman", "women"],
  ["person", "people"],
  ["foot", "feet"],
  ["tooth", "teeth"],
  ["mouse", "mice"],
];
// [pattern of a singular, replacement], and the reverse.
const PLURAL_RULES = [
  [/([^aeiou])y$/, "$1ies"],
  [/([ieal])fe?$/, "$1ves"],
  [/sis$/, "ses"],
  [/(s|x|z|ch|sh|o)$/, "$1es"],
  [/([^s])$/, "$1s"],
];
const SINGULAR_RULES = [
  [/ies$/, "y"],
  [/([eal])ves$/, "$1f"],
  [/^(kn|w|l|midw)ives$/, "$1ife"],
  [/(o|y|cri|the)ses$/, "$1sis"],
  [/(s|x|z|ch|sh|o)es$/, "$1"],
  [/([^s])s$/, "$1"],
];

function foldText(text) {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  const withoutAccents = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return withoutAccents.normalize("NFC").toLowerCase().replaceAll("’", "'").replaceAll("ς", "σ");
}

let foldedTexts = null;
const getFoldedTexts = () => (foldedTexts ??= texts.map(foldText));

/** Return the folded `word` with its singular and plural forms, longest first. */
function listWordForms(word) {
  if (word.length < 3 || !/[a-z]$/.test(word)) return [word];
  const applyRules = (rules) =>
    rules
      .filter(([pattern]) => pattern.test(word))
      .map(([pattern, replacement]) => word.replace(pattern, replacement));
  const singulars = applyRules(SINGULAR_RULES).filter((form) => form.length >= 3);
  const irregular = IRREGULAR_PLURALS.find((pair) => pair.includes(word)) ?? [];
  return [...new Set([word, ...singulars, ...applyRules(PLURAL_RULES), ...irregular])].sort(
    (a, b) => b.length - a.length,
  );
}

/**
 * Return a matcher of a folded word or phrase: (text, offset) -> the first [start, end) from `offset`, or null.
 * With `isPrefix`, the last word may continue. Word boundaries are tested by shared expressions, since
 * compiling Unicode classes into every pattern is slow.
 */
function compilePhrase(phrase, isPrefix = false) {
  const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const words = phrase.split(/[\s-]+/).filter(Boolean);
  const forms = (words.length ? words : [phrase]).map(listWordForms);
  const pattern = new RegExp(
    forms.map((variants) => `(?:${variants.map(escapePattern).join("|")})`).join("[\\s-]+"),
    "g",
  );
  const needsStartBoundary = findWordEnd(phrase, 0) > 0;
  const needsEndBoundary = followsWordCharacter(phrase, phrase.length);
  return (text, offset = 0) => {
    pattern.lastIndex = offset;
    for (let match; phrase && (match = pattern.exec(text)); pattern.lastIndex = match.index + 1) {
      if (needsStartBoundary && followsWordCharacter(text, match.index)) continue;
      const end = match.index + match[0].length;
      const wordEnd = needsEndBoundary ? findWordEnd(text, end) : end;
      if (isPrefix || wordEnd === end) return [match.index, wordEnd];
    }
    return null;
  };
}

function followsWordCharacter(text, position) {
  AFTER_WORD_CHARACTER.lastIndex = position;
  return AFTER_WORD_CHARACTER.test(text);
}

function findWordEnd(text, position) {
  WORD_REMAINDER.lastIndex = position;
  return WORD_REMAINDER.test(text) ? WORD_REMAINDER.lastIndex : position;
}

/** Return one matcher per word or "quoted phrase" of `query`. */
function compileQuery(query, isPrefix) {
  const tokens = [...foldText(query).matchAll(/["“”]([^"“”]*)["“”]?|[^\s"“”]+/g)];
  const phrases = tokens.map((token) => (token[1] ?? token[0].replace(/(?<=.)[,.;:!?]+$/, "")).trim());
  return phrases.filter(Boolean).map((phrase) => compilePhrase(phrase, isPrefix));
}

const matchesAll = (matchers, foldedText) => matchers.every((findMatch) => findMatch(foldedText) !== null);

/**
 * Return a mask of the rows whose text holds every word of `query`, or whose id is `query`. If no text holds
 * the whole words, they are matched as prefixes.
 */
const searchTexts = memoizeLast((query) => {
  const mask = new Uint8Array(rowCount);
  let matchers;
  for (const isPrefix of [false, true]) {
    matchers = compileQuery(query, isPrefix);
    getFoldedTexts().forEach((text, row) => (mask[row] = matchesAll(matchers, text)));
    if (mask.includes(1)) break;
  }
  const rowWithId = documentIds.indexOf(query.trim());
  if (rowWithId >= 0) mask[rowWithId] = 1;
  return { mask, matchers };
});

/** Return the sorted [start, end) spans of `text`, in UTF-16 units, that match any of `matchers`. */
function findMatchSpans(text, matchers) {
  if (!matchers.length) return [];
  // Folding can change lengths, so offsets[i] is the position in `text` of position i of `folded`.
  let folded = "";
  const offsets = [];
  for (const { 0: segment, index } of text.matchAll(/[\0-\x7f]{1,4096}(?!\p{M})|\P{M}\p{M}*|\p{M}+/gu)) {
    const foldedSegment = foldText(segment);
    const step = foldedSegment.length === segment.length ? 1 : 0;
    for (let offset = 0; offset < foldedSegment.length; offset++) offsets.push(index + step * offset);
    folded += foldedSegment;
  }
  offsets.push(text.length);
  const spans = [];
  for (const findMatch of matchers) {
    for (let span = findMatch(folded); span; span = findMatch(folded, span[1]))
      spans.push(span.map((index) => offsets[index]));
  }
  return spans.sort((a, b) => a[0] - b[0] || b[1] - a[1]);
}
