// Averages the probabilities over what a row does not give, by the draws of tuning/imputer.py and model/marginal.py.
function marginaliser(mixture, axes, base) {
  const { draws, columns, classes } = mixture;
  const range = (length) => Array.from({ length }, (_, place) => place);
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const dot = (left, right) => left.reduce((total, value, place) => total + value * right[place], 0);
  const matrix = (packed, count) => {
    const flat = unpack(packed), width = flat.length / count;
    return range(count).map((row) => flat.subarray(row * width, (row + 1) * width));
  };

  const numbers = columns.filter(({ knots }) => knots), logWeights = unpack(mixture.weights);
  const knots = numbers.map((column) => matrix(column.knots, 3));
  const [precision, pulls, noise] = [[mixture.precision, numbers.length], [mixture.pulls, classes.length], [mixture.noise, draws]]
    .map(([packed, count]) => matrix(packed, count));
  const logShares = columns.map(({ shares, axis }) => shares && matrix(shares, axes[axis].width));
  const drawnSlots = columns.map(({ slots }) => bytesOf(slots));

  function interpolated(x, from, to) {
    const low = from.findLastIndex((knot) => knot <= x);
    if (low < 0 || low === from.length - 1) return to[Math.max(low, 0)];
    return to[low] + ((to[low + 1] - to[low]) / (from[low + 1] - from[low])) * (x - from[low]);
  }

  // By Gauss-Jordan elimination, which needs no pivots for a positive definite matrix.
  function inverse(square) {
    const rows = square.map((row, place) => Float64Array.from([...row, ...row.map((_, other) => +(other === place))]));
    rows.forEach((pivot, place) => {
      const scale = pivot[place];
      pivot.forEach((value, at) => (pivot[at] = value / scale));
      for (const row of rows.filter((row) => row !== pivot)) {
        const factor = row[place];
        for (let at = 0; at < row.length; at++) row[at] -= factor * pivot[at];
      }
    });
    return rows.map((row) => row.subarray(square.length));
  }

  // The rows that the draws make of `values`, and each component's probability.
  function completed(values, unknown, outside) {
    const given = numbers.map(({ field, unheeded }) => (unheeded ? null : (values[field] ?? null)));
    const scores = given.map((x, number) => (x === null ? 0 : interpolated(x, knots[number][0], knots[number][1])));
    const hidden = range(numbers.length).filter((number) => given[number] === null), ofHidden = (row) => hidden.map((number) => row[number]);
    const covariance = inverse(ofHidden(precision).map(ofHidden)), spread = (vector) => covariance.map((row) => dot(row, vector));
    const residuals = ofHidden(precision).map((row) => dot(row, scores));
    spread(residuals).forEach((value, place) => (scores[hidden[place]] = -value));
    const slots = columns.map(({ field, axis }, place) => (logShares[place] && !unknown[place] ? axes[axis].slot(values[field]) : null));
    const weights = softmax(
      logWeights.map((log, component) => {
        const own = ofHidden(pulls[component]), evidence = Math.min(Math.max(outside[classes[component]] || 0, -mixture.most), mixture.most);
        const shares = sum(slots.map((slot, place) => (slot === null ? 0 : logShares[place][slot][component])));
        return log + evidence + shares + dot(own, spread(own)) / 2 + dot(scores, pulls[component]);
      }),
    );
    let component = 0, reached = weights[0];
    const rows = range(draws).map((draw) => {
      while (Math.floor(reached * draws + mixture.offset) <= draw) reached += weights[++component];
      const drawn = spread(hidden.map((number, place) => pulls[component][number] + noise[draw][number] - residuals[place]));
      const row = [...values];
      columns.forEach((column, place) => {
        if (!unknown[place] || column.field === null) return;
        const number = numbers.indexOf(column), slot = drawnSlots[place][component * draws + draw];
        if (number < 0) row[column.field] = column.values[slot];
        else if (slot !== 1) row[column.field] = interpolated(drawn[hidden.indexOf(number)], knots[number][2], knots[number][0]);
      });
      return row;
    });
    return { rows, weights };
  }

  // `scoresOf` gives a row's scores, and `outside` is what the columns that the mixture lacks add to them.
  return (values, unknown, scoresOf, outside) => {
    const { rows, weights } = completed(values, unknown, outside);
    const chances = rows.map((row) => logSoftmax(scoresOf(row)));
    const logs = base.map((_, code) => logSumExp(chances.map((logs) => logs[code])) - Math.log(draws));
    if (columns.some(({ unheeded }) => unheeded)) return logs;
    const trust = sum(logs.map((mean, code) => sum(chances.map((logs) => (Math.exp(logs[code]) - Math.exp(mean)) ** 2)) / draws)) ** 2;
    const own = base.map(() => 0);
    classes.forEach((code, component) => (own[code] += weights[component]));
    return logs.map((mean, code) => logSumExp([mean + Math.log1p(-trust), Math.log(trust * own[code])]));
  };
}
