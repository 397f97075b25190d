// The scores by which a threshold is judged.

export const countOver = (scores, threshold) => scores.filter((score) => score > threshold).length;

/**
 * {good, bad, isEstimate}: scores of samples that the model was not trained on.
 * saved: what the service says of the threshold. added: the scores of further samples.
 */
export function scoresOf({ validation, test }, saved, added = { good: [], bad: [] }) {
  // With nothing to hold out, a model's own scores are those of disturbed copies.
  const good = [...(validation.n_held_out ? saved.ordinary_scores : []), ...added.good];
  const bad = [validation.anomalous_scores ?? [], test?.anomalous_scores ?? [], added.bad].flat();
  return bad.length ? { good, bad } : { good, bad: saved.stranger_scores ?? [], isEstimate: true };
}

/** The middle of the gap between scores at which the two rates of error add up to least. */
export function bestThreshold({ good, bad }) {
  const steps = [
    ...good.map((score) => [score, -1 / good.length]),
    ...bad.map((score) => [score, 1 / bad.length]),
  ];
  steps.sort(([one], [other]) => one - other);
  let [errors, least, best] = [1, Infinity, steps[0][0]];
  steps.forEach(([score, change], index) => {
    const next = steps[index + 1]?.[0];
    errors += change;
    if (next > score && errors < least) [least, best] = [errors, (score + next) / 2];
  });
  return best;
}
