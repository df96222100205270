// The form. Its answer comes from score.js, or from the server. Names and values reach the page only as text nodes.
(() => {
  const FIELDS_OPEN = 18, MILLISECONDS_A_DAY = 864e5, BLANK = "blank";
  const byId = (id) => document.getElementById(id);
  const model = JSON.parse(byId("model").textContent);

  function element(tag, className = "", ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    for (const child of children) made.append(child);
    return made;
  }

  const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

  // A field that is typed in has a tick box for a blank, where a blank says something.
  const ticks = new Map();
  const controls = model.fields.map((field, place) => {
    const control = element({ choice: "select", text: "textarea" }[field.type] ?? "input");
    if (field.type === "choice") {
      field.choices.forEach((choice, number) => control.add(new Option(choice, number)));
      control.add(new Option("(not given)", ""));
      if (field.blank) control.add(new Option("(known to be blank)", BLANK));
    } else if (field.type === "text") {
      Object.assign(control, { rows: 4, dir: "auto", placeholder: "Type or paste a text" });
    } else {
      Object.assign(control, { type: field.type, step: "any", placeholder: "not given" });
    }
    control.value = field.start;
    const box = element("div", "", element("label", "field", element("span", "", ...breakable(field.name)), control));
    if (field.blank && field.type !== "choice") {
      ticks.set(control, Object.assign(element("input"), { type: "checkbox", ariaLabel: `${field.name} is known to be blank` }));
      box.append(element("label", "tick", ticks.get(control), "known to be blank"));
    }
    byId(place < FIELDS_OPEN ? "fields" : "more-fields").append(box);
    return control;
  });
  byId("more-fields").parentElement.hidden = controls.length <= FIELDS_OPEN;

  // The `value` is for score.js, and what is `written` for the server.
  function cellOf(control, place) {
    const { type, name, choices } = model.fields[place];
    const blank = ticks.get(control)?.checked ?? (type === "choice" && control.value === BLANK);
    control.disabled = blank && type !== "choice";
    if (!blank && control.validity.badInput) throw new RangeError(`${name} is not yet a ${type === "number" ? type : "date"}`);
    if (blank || control.value.trim() === "") return { name, given: blank, value: null, written: null, phrase: `${name} is missing` };
    const value = type === "text" ? control.value : type.startsWith("date") ? control.valueAsNumber / MILLISECONDS_A_DAY : Number(control.value);
    const written = choices ? choices[value] : type === "number" ? value : control.value;
    return { name, given: true, value, written, phrase: `${name} is ${written}` };
  }

  async function askServer(cells) {
    const body = JSON.stringify({ rows: [Object.fromEntries(cells.filter(({ given }) => given).map(({ name, written }) => [name, written]))] });
    const [response, answer] = await fetch("explain", { method: "POST", body })
      .then(async (response) => [response, await response.json()])
      .catch(() => [{}, { detail: "the server does not answer" }]);
    if (!response.ok) throw new RangeError(answer.detail.replace(/\.$/, ""));
    return answer;
  }

  const percent = (p) =>
    p > 0 && p < 0.0005 ? "<0.1%" : p >= 0.9995 && p < 1 ? ">99.9%" : `${(100 * p).toFixed(p % 1 ? 1 : 0)}%`;

  function times(logOdds) {
    const factor = Math.exp(Math.abs(logOdds));
    const figure = factor >= 1e5 ? factor.toExponential(0) : factor.toFixed(factor < 1.15 ? 2 : factor < 10 ? 1 : 0);
    return (logOdds < 0 ? "÷" : "×") + (Number.isFinite(factor) ? figure : "∞");
  }

  function bar(name, share, figure, className, remark) {
    const fill = element("i"), label = element("span", "", ...breakable(name), ...(remark ? [" ", element("small", "", remark)] : []));
    fill.style.width = `${100 * share}%`;
    return element("li", className, label, element("span", "track", fill), element("b", "", figure));
  }

  const longestOf = (leads) => leads.map(Math.abs).filter(Number.isFinite).reduce((a, b) => Math.max(a, b), 1);

  function marked(pieces) {
    const least = longestOf(pieces.map(([, lead]) => lead)) / 8;
    const parts = pieces.map(([text, lead]) => (Math.abs(lead) > least ? element("mark", lead < 0 ? "against" : "for", text) : text));
    const quote = Object.assign(element("blockquote"), { dir: "auto" });
    for (const part of parts) quote.append(part);
    return quote;
  }

  function show({ classes = [], factors = [], texts = [], notes = [], odds, possible, tags, problem }) {
    const chances = classes.map(([label, p]) => bar(label, p, percent(p)));
    chances.forEach((line, place) => (line.dataset.probability = classes[place][1]));
    byId("probabilities").replaceChildren(...chances);
    const [first, second = first] = classes, longest = longestOf(factors.map(({ lead }) => lead));
    byId("verdict").textContent = problem ?? (tags ? tags.join(", ") || "No tag" : `${first[0]}: ${percent(first[1])}`);
    byId("contest").textContent =
      problem ?? (possible ? `Why ${first[0]} rather than ${tags ? "not" : second[0]}` : "No class allows these values, so this is the prior");
    const lines = factors.map(({ text, lead, counts }) => {
      const line = bar(text, Math.min(1, Math.abs(lead) / longest), times(lead), lead < 0 ? "against" : "", counts);
      line.dataset.lead = lead;
      return line;
    });
    if (!problem) lines.push(bar("all together", 0, times(odds), "total"));
    byId("reasons").replaceChildren(...lines);
    byId("marked").replaceChildren(...texts.map(marked), ...notes.map((note) => element("p", "note", note)));
  }

  // One answer is worked out at a time, and then the newest values are taken.
  const answering = model.tables ? scorer(model) : Promise.resolve(askServer);
  let busy = false, stale = false;
  async function update() {
    stale = true;
    if (busy) return;
    byId("answer").ariaBusy = busy = true;
    while (stale) {
      stale = false;
      try {
        show(await (await answering)(controls.map(cellOf)));
      } catch (error) {
        show({ problem: `No answer: ${error.message}.` });
      }
    }
    byId("answer").ariaBusy = busy = false;
  }

  byId("form").addEventListener("input", update);
  byId("form").addEventListener("submit", (event) => event.preventDefault());
  byId("form").addEventListener("reset", (event) => {
    event.preventDefault();
    for (const control of controls) control.value = "";
    for (const tick of ticks.values()) tick.checked = false;
    update();
  });
  update();
})();
