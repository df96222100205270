// Scores a text with what text_data.py wrote, as tables/text.py does, and shares the score among its words.
async function textTable(table, rules, classes) {
  const { prepared, tokens, isBlank } = tokeniser(rules);
  const zeros = () => new Float64Array(classes);
  const addTo = (sum, part, factor = 1) => (sum.forEach((_, code) => (sum[code] += factor * part[code])), sum);

  const inflated = (text) => new Response(new Blob([bytesOf(text)]).stream().pipeThrough(new DecompressionStream("deflate")));

  async function rowsOf(packed, count, step) {
    const bytes = new Uint8Array(await inflated(packed).arrayBuffer()), size = count * classes;
    return (row) =>
      zeros().map((_, code) => {
        let coded = 0;
        for (let at = bytes.length - size + row * classes + code; at >= 0; at -= size) coded = 256 * coded + bytes[at];
        return step * (coded % 2 ? -(coded + 1) / 2 : coded / 2);
      });
  }

  const readings = await Promise.all(
    table.readings.map(async ({ name, view, tokens, weights, orders }) => {
      const listed = await inflated(tokens).json();
      return {
        name,
        view,
        rows: new Map(listed.map((token, row) => [token, row])),
        weights: await rowsOf(weights, listed.length, table.step),
        orders: orders && (await rowsOf(orders, listed.length, 1)),
      };
    }),
  );

  // The known tokens of one reading with their spans, and the length that their weights are scaled by.
  function bagOf(reading, text, repetitive) {
    const found = tokens(text, reading.view), known = new Map(), unknown = [];
    for (const [token, ...span] of found) {
      if (!reading.rows.has(token)) unknown.push(token);
      else if (known.has(token)) known.get(token).push(span);
      else known.set(token, [span]);
    }
    const length = (reading.view.once ? known.size : found.length - unknown.length) + (repetitive ? new Set(unknown).size : unknown.length);
    return { known, length, repetitive: reading.view.rich && found.length >= rules.repetitive * Math.max(length, 1) };
  }

  function phraseOf(token, sort) {
    const bare = token.replace(/^ +| +$/g, ""), shown = bare.includes("'") ? `"${bare}"` : `'${bare}'`;
    if (sort === "characters") return `the spelling of ${shown}`;
    if (sort === "pairs" && bare !== token) return `${token[0] === " " ? "starting" : "ending"} with ${shown}`;
    if (bare.includes(" ") || sort === "pairs") return `the phrase ${shown}`;
    return `the ${/[\p{L}\p{N}]/u.test(bare) ? "word" : "mark"} ${shown}`;
  }

  // Every known token, with what it adds to each class.
  function evidenceOf(text, absent) {
    const { repetitive } = bagOf(readings[0], text, false);
    const evidence = readings.flatMap((reading) => {
      const { known, length } = bagOf(reading, text, repetitive), scale = reading.view.rich ? 1 / Math.sqrt(Math.max(length, 1)) : 1;
      return Array.from(known, ([token, spans]) => {
        const row = reading.rows.get(token), times = reading.view.once ? 1 : spans.length;
        const [scores, orders] = [reading.weights, reading.orders].map((of) => of && addTo(zeros(), of(row), times * scale));
        return { token, sort: reading.name, spans, scores, orders };
      });
    });
    if (table.tempering) {
      const sum = evidence.reduce((sum, { scores }) => addTo(sum, scores), absent.slice());
      const lead = Math.max(...sum) - sum.reduce((a, b) => a + b) / classes, { typical, power } = table.tempering;
      for (const { scores } of [...evidence, { scores: absent }]) addTo(scores, scores, (1.2 / (lead / typical + 0.2)) ** power - 1);
    }
    return evidence;
  }

  // Without smoothing a class may be ruled out, or in. The tokens that are to blame get the infinity.
  function blame(evidence, absent) {
    const total = evidence.reduce((sum, { orders }) => addTo(sum, orders), Float64Array.from(table.orders ?? zeros()));
    total.forEach((order, code) => {
      const guilty = evidence.filter(({ orders }) => orders[code] * order > 0).map(({ scores }) => scores);
      for (const scores of order ? (guilty.length ? guilty : [absent]) : []) scores[code] = order * Infinity;
    });
  }

  // The terms of a text, and a function that cuts it into pieces with their leads for one class against another.
  return (typed) => {
    if (isBlank(typed)) return { terms: [], known: true, pieces: () => [] };
    const absent = Float64Array.from(table.constant ?? zeros()), shares = new Map([["the words that are absent", absent]]);
    const text = prepared(typed, readings[0].view), evidence = evidenceOf(text, absent);
    if (table.lumped) {
      const scores = evidence.reduce((sum, { scores }) => addTo(sum, scores), absent);
      return { terms: [{ text: table.lumped, scores }], known: evidence.length > 0, pieces: () => [] };
    }
    if (readings[0].orders) blame(evidence, absent);
    const share = (phrase, scores, factor) => shares.set(phrase, addTo(shares.get(phrase) ?? zeros(), scores, factor));
    // Each character belongs to the unit that it is in or follows. Groups of letters go to the unit at their middle.
    const owners = new Int32Array(text.sources.length + 1);
    text.units.forEach(({ start }, unit) => owners.fill(unit, start, text.units[unit + 1]?.start));
    for (const { token, sort, spans, scores } of evidence) {
      if (sort !== "characters") share(phraseOf(token, sort), scores, 1);
      else for (const [start, end] of spans) {
        const word = text.units[owners[Math.max(0, (start + end - 1) >> 1)]].text;
        share(phraseOf(word, readings[0].rows.has(word) ? "words" : sort), scores, 1 / spans.length);
      }
    }

    function pieces(first, second) {
      const leads = new Float64Array(text.units.length), found = [];
      for (const { spans, scores } of evidence) {
        for (const [start, end] of spans) {
          const inked = [...owners.subarray(start, end)].filter((unit, at) => start + at < text.units[unit].end);
          for (const unit of inked) leads[unit] += leadOf(scores, first, second) / spans.length / inked.length;
        }
      }
      let reached = 0;
      text.units.forEach(({ start, end }, unit) => {
        const from = Math.max(reached, text.sources[start][0]), to = Math.max(reached, text.sources[end - 1][1]);
        found.push([typed.slice(reached, from), 0], [typed.slice(from, to), leads[unit] || 0]);
        reached = to;
      });
      return [...found, [typed.slice(reached), 0]];
    }

    return { terms: Array.from(shares, ([text, scores]) => ({ text, scores })), known: evidence.length > 0, pieces };
  };
}
