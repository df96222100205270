// The rules of kernels/tokeniser.py. A text is an array of code points, so that places count as in Python.
function tokeniser(rules) {
  const invisible = new RegExp(rules.invisible, "gu"), entity = new RegExp(rules.entity, "g");
  const isInvisible = (char) => char.search(invisible) === 0;
  const isBlank = (text) => /^[\p{White_Space}\x1c-\x1f]*$/u.test(text);

  function kindOf(char) {
    const code = char.codePointAt(0);
    let low = 0, high = rules.starts.length;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (rules.starts[middle] <= code) low = middle;
      else high = middle;
    }
    return rules.kinds[low];
  }

  function folded(text, rich) {
    // A character that is newer than Python's tables separates words, whatever the browser makes of it.
    const known = Array.from(text, (char) => (kindOf(char) === "u" ? " " : char)).join("");
    if (!rich) return known.toLowerCase();
    return Array.from(known.normalize("NFKD"), (char) => rules.folds[char] ?? char).join("").normalize("NFKC");
  }

  // Replaces matches, and keeps for each UTF-16 unit its place in the text as typed.
  function replaced({ text, places }, pattern, replacement) {
    const dropped = new Set();
    const left = text.replace(pattern, (match, at) => {
      const put = replacement(match);
      for (let i = put.length; i < match.length; i++) dropped.add(at + i);
      return put;
    });
    return { text: left, places: places.filter((_, at) => !dropped.has(at)) };
  }

  function unescapedIfInvisible(written) {
    const code = written[1] === "#" ? Number(written.slice(2, -1).replace(/^x/i, "0x")) : 0;
    const char = code ? String.fromCodePoint(code) : rules.entities[written];
    return char && isInvisible(char) ? char : written;
  }

  // The text folded and cut into units. `sources` has for each folded character its span in the text as typed.
  function prepared(text, view) {
    let shown = { text, places: Array.from({ length: text.length }, (_, at) => at) };
    if (view.visible_only) shown = replaced(replaced(shown, entity, unescapedIfInvisible), invisible, () => "");
    const chars = [...folded(shown.text, view.rich)], sources = [];
    const clusters = /^[\0-\x7f]*$/.test(shown.text)
      ? Array.from(shown.text, (segment, index) => ({ segment, index }))
      : new Intl.Segmenter().segment(shown.text);
    for (const { segment, index } of clusters) {
      const span = [shown.places[index], shown.places[index + segment.length - 1] + 1];
      for (const _ of folded(segment, view.rich)) sources.push(span);
    }
    while (sources.length < chars.length) sources.push(sources.at(-1));
    const stop = new Set(view.stop_words);
    const units = Array.from(chars.map(kindOf).join("").matchAll(new RegExp(rules.units[+view.rich], "g")), (match) => {
      const start = match.index, end = start + match[0].length;
      return { text: chars.slice(start, end).join(""), start, end, spaceless: match[0][0] === "s" };
    });
    return { units: units.filter((unit) => !stop.has(unit.text)), sources, stop };
  }

  // Each token as [text, start, end], with places in the folded text.
  function tokens({ units, stop }, view) {
    if (view.opening) units = units.length > 2 * rules.opening ? units.slice(0, rules.opening) : [];
    if (!units.length) return [];
    const glued = units.map((unit, i) => i > 0 && unit.spaceless && units[i - 1].spaceless && units[i - 1].end === unit.start);
    if (view.characters) return characterGrams(units, glued, view);
    const written = units.map((unit, i) => (glued[i] ? "" : " ") + unit.text), first = units[0], last = units.at(-1);
    const found = view.marks_edges ? [[" " + first.text, first.start, first.end]] : [];
    units.forEach((unit, i) => {
      const paired = view.pairs_characters && glued[i + 1] ? 1 : 0;
      for (let end = i + view.low; end <= Math.min(i + view.high + paired, units.length); end++) {
        found.push([unit.text + written.slice(i + 1, end).join(""), unit.start, units[end - 1].end]);
      }
    });
    if (view.marks_edges) found.push([last.text + " ", last.start, last.end]);
    return found.filter(([token]) => !stop.has(token));
  }

  function characterGrams(units, glued, view) {
    const line = [], found = [];
    units.forEach((unit, i) => {
      if (!glued[i]) line.push({ char: " ", start: unit.start, end: line.at(-1)?.end ?? unit.start });
      [...unit.text].forEach((char, at) => line.push({ char, start: unit.start + at, end: unit.start + at + 1 }));
    });
    line.push({ char: " ", start: units.at(-1).end, end: units.at(-1).end });
    if (line.length > rules.short && !view.clipped) return [];
    line.splice(rules.clipped);
    line.forEach(({ start }, i) => {
      for (let end = i + view.low; end <= Math.min(i + view.high, line.length); end++) {
        found.push([line.slice(i, end).map(({ char }) => char).join(""), start, Math.max(start, line[end - 1].end)]);
      }
    });
    return found;
  }

  return { prepared, tokens, isBlank };
}
