"use strict";
// Scores the form with the tables that form.py wrote. Names and values reach the page only as text nodes.
(() => {
  const FIELDS_OPEN = 18, CLASSES_SHOWN = 6, REASONS_SHOWN = 8, MILLISECONDS_A_DAY = 864e5;
  const byId = (id) => document.getElementById(id);
  const model = JSON.parse(byId("model").textContent);

  const unpack = (text, Numbers = Float64Array) =>
    new Numbers(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);
  const base = unpack(model.base), rest = unpack(model.rest);
  const nothing = base.map(() => 0);
  const perClass = (score) => base.map((_, code) => score(code));

  // A value is a number, the place of a choice, or null for an empty field.
  const axes = model.axes.map(({ size, slots, edges }) => {
    const bounds = slots ? null : unpack(edges);
    const known = (value) => (slots ? slots[value] : bounds.filter((edge) => edge <= value).length);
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
  const tables = model.tables.map((table) => ({ fields: table.fields, score: shapes[table.shape](table) }));

  function element(tag, className = "", ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
  }

  const controls = model.fields.map((field, place) => {
    const control = element(field.type === "choice" ? "select" : "input");
    if (field.type === "choice") {
      field.choices.forEach((choice, number) => control.add(new Option(choice, number)));
      control.add(new Option("(missing)", ""));
    } else {
      Object.assign(control, { type: field.type, step: "any", placeholder: "missing" });
    }
    control.value = field.start;
    byId(place < FIELDS_OPEN ? "fields" : "more-fields").append(element("label", "", element("span", "", field.name), control));
    return control;
  });
  byId("more-fields").parentElement.hidden = controls.length <= FIELDS_OPEN;

  function valueOf(place) {
    const control = controls[place], { type, name } = model.fields[place];
    if (control.validity.badInput) throw new RangeError(`${name} is not yet a ${type === "number" ? type : "date"}`);
    if (control.value === "") return null;
    return type.startsWith("date") ? control.valueAsNumber / MILLISECONDS_A_DAY : Number(control.value);
  }

  function phrase(place) {
    const { name, choices } = model.fields[place], { value } = controls[place];
    return `${name} is ${value === "" ? "missing" : choices ? choices[value] : value}`;
  }

  // Each term's scores by its fields. Several tables may add to one term.
  function contributions() {
    const terms = new Map();
    for (const { fields, score } of tables) {
      const key = [...fields].sort().join(), values = fields.map(valueOf);
      const before = terms.get(key)?.scores ?? nothing;
      try {
        const scores = score(...values);
        terms.set(key, { text: fields.map(phrase).join(" and "), scores: perClass((c) => before[c] + scores[c]) });
      } catch (error) {
        throw new RangeError(`${model.fields[fields[0]].name} ${error.message}`);
      }
    }
    return [...terms.values(), { text: "the columns without a field are missing", scores: rest }];
  }

  const percent = (p) =>
    p > 0 && p < 0.0005 ? "<0.1%" : p >= 0.9995 && p < 1 ? ">99.9%" : `${(100 * p).toFixed(p % 1 ? 1 : 0)}%`;

  function times(logOdds) {
    const factor = Math.exp(Math.abs(logOdds));
    const figure = factor > 1e6 ? factor.toExponential(0) : factor.toFixed(factor < 1.15 ? 2 : factor < 10 ? 1 : 0);
    return (logOdds < 0 ? "÷" : "×") + (Number.isFinite(factor) ? figure : "∞");
  }

  function bar(name, share, figure, className) {
    const fill = element("i");
    fill.style.width = `${100 * share}%`;
    return element("li", className, element("span", "", name), element("span", "track", fill), element("b", "", figure));
  }

  function show(terms) {
    const summed = perClass((code) => terms.reduce((sum, term) => sum + term.scores[code], base[code]));
    // A row that is impossible under every class tells nothing about them.
    const possible = summed.some((score) => score > -Infinity), scores = possible ? summed : base;
    const order = [...scores.keys()].sort((a, b) => scores[b] - scores[a] || a - b);
    const odds = scores.map((score) => Math.exp(score - scores[order[0]])), total = odds.reduce((a, b) => a + b);
    byId("probabilities").replaceChildren(
      ...order.slice(0, CLASSES_SHOWN).map((code) => {
        const p = odds[code] / total, line = bar(model.classes[code], p, percent(p));
        line.dataset.probability = p;
        return line;
      }),
    );
    const [first, second = first] = order;
    byId("verdict").textContent = `${model.classes[first]}: ${percent(1 / total)}`;
    const reasons = [{ text: "the prior", scores: base }, ...(possible ? terms : [])]
      .map(({ text, scores }) => ({ text, lead: scores[first] - scores[second] }))
      .filter(({ lead }) => Math.abs(lead) > 1e-6)
      .sort((a, b) => Math.abs(b.lead) - Math.abs(a.lead));
    if (reasons.length > REASONS_SHOWN + 1) {
      const others = reasons.splice(REASONS_SHOWN), lead = others.reduce((sum, other) => sum + other.lead, 0);
      reasons.push({ text: `${others.length} more together`, lead });
    }
    const longest = Math.max(1, ...reasons.map(({ lead }) => Math.abs(lead)).filter(Number.isFinite));
    byId("contest").textContent = possible
      ? `Why ${model.classes[first]} rather than ${model.classes[second]}`
      : "No class allows these values, so this is the prior";
    byId("reasons").replaceChildren(
      ...reasons.map(({ text, lead }) =>
        bar(text, Math.min(1, Math.abs(lead) / longest), times(lead), lead < 0 ? "against" : ""),
      ),
    );
  }

  function update() {
    try {
      show(contributions());
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      byId("probabilities").replaceChildren();
      byId("reasons").replaceChildren();
      byId("verdict").textContent = byId("contest").textContent = `No answer: ${error.message}.`;
    }
  }

  byId("form").addEventListener("input", update);
  byId("form").addEventListener("submit", (event) => event.preventDefault());
  byId("clear").addEventListener("click", () => {
    for (const control of controls) control.value = "";
    update();
  });
  update();
})();
