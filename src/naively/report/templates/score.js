// Scores the form with the tables that form.py wrote, and answers in the shape of working.py's `Worker.answer`.
const bytesOf = (text) => {
  const chars = atob(text), bytes = new Uint8Array(chars.length);
  for (let at = 0; at < chars.length; at++) bytes[at] = chars.charCodeAt(at);
  return bytes;
};
const unpack = (text, Numbers = Float64Array) => new Numbers(bytesOf(text).buffer);
const logSumExp = (logs) => {
  const top = logs.reduce((a, b) => Math.max(a, b));
  return Number.isFinite(top) ? top + Math.log(logs.reduce((sum, log) => sum + Math.exp(log - top), 0)) : top;
};
const logSoftmax = (scores) => {
  const total = logSumExp(scores);
  return scores.map((score) => score - total);
};
const softmax = (scores) => logSoftmax(scores).map(Math.exp);
const leadOf = (scores, first, second) => (scores[first] === scores[second] ? 0 : scores[first] - scores[second]);

async function scorer(model) {
  const NAMED = 3;
  const prior = unpack(model.prior), base = unpack(model.base), rest = unpack(model.rest);
  const nothing = base.map(() => 0);
  const perClass = (score) => base.map((_, code) => score(code));

  // A value is a number, the place of a choice (-1 for one that is unknown), or null for an empty field.
  const axes = model.axes.map(({ size, slots, edges }) => {
    const bounds = slots ? null : unpack(edges);
    const known = (value) => (slots ? (slots[value] ?? size + 1) : bounds.filter((edge) => edge <= value).length);
    return { width: size + 2, slot: (value) => (value === null ? size : known(value)) };
  });

  const shapes = {
    lookup(table) {
      const scores = unpack(table.values, Float32Array), own = table.axes.map((number) => axes[number]);
      return (...values) => {
        const row = own.reduce((row, axis, place) => row * axis.width + axis.slot(values[place]), 0);
        return scores.subarray(row * base.length, (row + 1) * base.length);
      };
    },
    line(table) {
      const slope = unpack(table.slope), intercept = table.intercept ? unpack(table.intercept) : nothing;
      const veto = table.veto ? shapes.line(table.veto) : () => nothing;
      return (value) => {
        if (value === null) return nothing;
        if (table.counts && value < 0) throw new RangeError("must be 0 or more");
        const cell = table.threshold === null ? value : Number(value > table.threshold);
        const x = Math.min(Math.max(cell, table.low ?? -Infinity), table.high ?? Infinity) - (table.centre ?? 0);
        const vetoes = veto(value);
        return perClass((code) => (vetoes[code] > 0 ? -Infinity : x * slope[code] + intercept[code]));
      };
    },
    curve(table) {
      const [mean, scale, peak] = [table.mean, table.scale, table.peak].map((text) => unpack(text));
      return (value) => {
        if (value === null) return nothing;
        if (table.log && value <= 0) throw new RangeError("must be above 0");
        const x = table.log ? Math.log(value) : value;
        return perClass((code) => peak[code] - ((x - mean[code]) * scale[code]) ** 2);
      };
    },
  };
  const tables = model.tables.map((table) => ({ fields: table.fields, outside: table.outside, score: shapes[table.shape](table) }));
  const texts = await Promise.all(
    model.texts.map(async (table) => ({ field: table.field, read: await textTable(table, model.unicode, base.length) })),
  );

  const mixed = model.mixture?.columns ?? [], averaged = model.mixture?.draws && marginaliser(model.mixture, axes, base);
  const total = (parts) => perClass((code) => parts.reduce((sum, scores) => sum + scores[code], 0));

  function scoresOf({ fields, score }, values) {
    try {
      return score(...fields.map((place) => values[place]));
    } catch (error) {
      throw new RangeError(`${model.fields[fields[0]].name} ${error.message}`);
    }
  }

  // Each term's scores by its fields. Several tables may add to one term.
  function contributions(cells, values, hidden) {
    const terms = new Map();
    for (const table of tables.filter(({ fields }) => !fields.some((place) => hidden.has(place)))) {
      const key = [...table.fields].sort().join(), text = table.fields.map((place) => cells[place].phrase).join(" and ");
      terms.set(key, { text, scores: total([terms.get(key)?.scores ?? nothing, scoresOf(table, values)]) });
    }
    return [...terms.values(), { text: "the columns without a field are missing", scores: rest }];
  }

  function likelyValues(hidden) {
    const names = [...hidden].sort((a, b) => model.order[a] - model.order[b]).map((place) => model.fields[place].name);
    const last = names.length > NAMED + 1 ? `${names.splice(NAMED).length} more` : names.pop();
    return names.length ? `the likely values of ${names.join(", ")} and ${last}` : `the likely value of ${last}`;
  }

  // The terms of a row. Those that read what is not given make way for one that brings the sum to the average.
  function termsOf(cells, words) {
    const values = cells.map(({ value }) => value), isLeftOut = ({ field }) => !cells[field]?.given;
    const unknown = mixed.map((column) => (values[column.field] ?? null) === null && (!column.blankTells || (isLeftOut(column) && !column.omitted)));
    const less = (scores, parts) => total(parts).map((sum, code) => (Number.isFinite(sum) ? scores[code] - sum : 0));
    if (model.mixture && cells.every(({ given }) => !given)) return [{ text: "nothing is given", scores: less(prior, [base]) }];
    const hidden = new Set(mixed.filter(({ drawn, field }, place) => unknown[place] && drawn && field !== null).map(({ field }) => field));
    const terms = [...contributions(cells, values, hidden), ...words];
    if (!hidden.size || !averaged) return terms;
    const outside = total([rest, ...words.map(({ scores }) => scores), ...tables.filter((table) => table.outside).map((table) => scoresOf(table, values))]);
    const inside = tables.filter((table) => !table.outside);
    const logs = averaged(values, unknown, (row) => total([base, outside, ...inside.map((table) => scoresOf(table, row))]), outside);
    return [...terms, { text: likelyValues(hidden), scores: less(logs, [base, ...terms.map(({ scores }) => scores)]) }];
  }

  function factorsOf(terms, first, second) {
    const reasons = terms
      .map(({ text, scores }) => ({ text, lead: leadOf(scores, first, second) }))
      .filter(({ lead }) => Math.abs(lead) > model.shown.lead)
      .sort((a, b) => Math.abs(b.lead) - Math.abs(a.lead));
    if (reasons.length > model.shown.reasons + 1) {
      const others = reasons.splice(model.shown.reasons), lead = others.reduce((sum, other) => sum + other.lead, 0);
      reasons.push({ text: `${others.length.toLocaleString("en")} more together`, lead });
    }
    const lead = leadOf(prior, first, second), bias = leadOf(base, first, second) - lead;
    const offset = Math.abs(bias) > model.shown.lead ? [{ text: model.wording.bias, lead: bias }] : [];
    return [{ text: model.wording.prior, lead }, ...offset, ...reasons];
  }

  function classesOf(sums) {
    // A row that is impossible under every class tells nothing about them.
    const possible = sums.some((score) => score > -Infinity), scores = possible ? sums.map((sum) => (Number.isNaN(sum) ? -Infinity : sum)) : base;
    const order = [...scores.keys()].sort((a, b) => leadOf(scores, b, a) || a - b), [first, second = first] = order;
    const odds = scores.map((_, code) => Math.exp(leadOf(scores, code, first))), all = odds.reduce((a, b) => a + b);
    const classes = order.slice(0, model.shown.classes).map((code) => [model.classes[code], odds[code] / all]);
    return { classes, possible, first, second, odds: leadOf(scores, first, second) };
  }

  function tagsOf(sums) {
    const { codes, thresholds, none } = model.tags;
    const found = codes
      .map((code, place) => ({ code, odds: leadOf(sums, code, none), least: thresholds[place] }))
      .map((tag) => ({ ...tag, name: model.classes[tag.code], chance: 1 / (1 + Math.exp(-tag.odds)) }))
      .sort((a, b) => b.odds - a.odds || 0);
    const classes = found.slice(0, model.shown.classes).map(({ name, chance }) => [name, chance]);
    const tags = found.filter(({ chance, least }) => chance > least).map(({ name }) => name);
    return { classes, tags, possible: true, first: found[0].code, second: none, odds: found[0].odds };
  }

  return (cells) => {
    const read = texts.map(({ field, read }) => ({ name: model.fields[field].name, ...read(cells[field].value ?? "") }));
    const words = read.flatMap(({ name, terms }) =>
      terms.map(({ text, scores }) => ({ text: new Set(read.map(({ name }) => name)).size > 1 ? `${text} in ${name}` : text, scores })),
    );
    const terms = termsOf(cells, words);
    const sums = perClass((code) => terms.reduce((sum, term) => sum + term.scores[code], base[code]));
    const { first, second, ...answer } = model.tags ? tagsOf(sums) : classesOf(sums);
    return {
      ...answer,
      factors: factorsOf(answer.possible ? terms : [], first, second),
      texts: read.map(({ pieces }) => pieces(first, second)).filter((pieces) => pieces.length),
      notes: [...new Set(read.map(({ name }) => name))]
        .filter((name) => !read.some((text) => text.name === name && text.known))
        .map((name) => `${name} has no word that the model knows.`),
    };
  };
}
