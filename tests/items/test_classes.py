import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from seqcrowd import InputError, NotFittedError, SeqcrowdWarning
from seqcrowd.items import IBCC, MACE, Auto, DawidSkene, MajorityVote, TwoCoin, make_aggregator

LATENT = [
    DawidSkene(),
    DawidSkene(start="random"),
    DawidSkene(start="majority", smoothing=0.5),
    IBCC(),
    IBCC(pooled=True),
    MACE(n_init=2),
    Auto(),
    TwoCoin(),
]
latent = pytest.mark.parametrize("model", LATENT, ids=repr)
every = pytest.mark.parametrize("model", [MajorityVote(), *LATENT], ids=repr)


def test_majority_vote_is_hard_or_soft_and_ties_go_to_the_first_class():
    rows = [("a", 1, "y"), ("a", 2, "x"), ("b", 1, "y"), ("b", 2, "y"), ("b", 3, "x")]
    for ordered in rows, rows[::-1]:
        model = MajorityVote().fit(ordered)
        assert model.labels_.to_dict() == {"a": "x", "b": "y"}
        assert model.probas_.loc["b"].tolist() == pytest.approx([1 / 3, 2 / 3])
        assert model.workers_["accuracy"].to_dict() == {1: 0.5, 2: 1.0, 3: 0.0}


@latent
@pytest.mark.slow
def test_models_beat_the_vote_and_their_objective_never_falls(model, crowd):
    labels, truth = crowd(2 if isinstance(model, TwoCoin) else 3)
    voted = (MajorityVote().fit_predict(labels) == truth).mean()
    assert (model.fit_predict(labels) == truth).mean() > voted + 0.03
    assert model.converged_
    assert np.diff(model.trace_).min() > -1e-8
    assert model.workers_["accuracy"].idxmin() == 4
    np.testing.assert_allclose(model.probas_.sum(axis=1), 1)
    np.testing.assert_allclose(model.error_rates_.sum(axis=1), 1)
    np.testing.assert_allclose(model.incidence_.groupby("worker").sum().sum(axis=1), 1)


def test_dawid_skene_agrees_with_bayes_rule_written_out(crowd):
    labels, _ = crowd(n_tasks=40)
    labels = pd.concat([labels, labels[:15]])  # Some workers label a task again.
    model = DawidSkene(tol=1e-13).fit(labels)
    rates, total = model.error_rates_, 0.0
    for task, own in labels.groupby("task"):
        joint = [
            share * math.prod(rates.loc[(w, true), y] for _, w, y in own.itertuples(index=False))
            for true, share in model.class_shares_.items()
        ]
        total += math.log(sum(joint))
        np.testing.assert_allclose(model.probas_.loc[task], np.divide(joint, sum(joint)), atol=1e-5)
    assert model.log_likelihood_ == model.trace_[-1] == pytest.approx(total, abs=1e-4)


def test_the_bound_of_ibcc_lies_just_under_the_enumerated_evidence():
    given = np.array([[0, 0, 0], [1, 1, 0], [1, 1, 1], [0, 0, 1]])

    def chance(counts, prior):
        pmf = stats.dirichlet_multinomial.pmf(counts, prior, sum(counts)) if sum(counts) else 1
        return pmf / math.comb(sum(counts), counts[0])

    evidence = 0.0
    for truth in map(np.array, itertools.product((0, 1), repeat=4)):
        answers = [
            chance(np.bincount(column[truth == k], minlength=2), 1 + 20 * np.eye(2)[k])
            for column in given.T
            for k in (0, 1)
        ]
        evidence += chance(np.bincount(truth, minlength=2), [1, 1]) * math.prod(answers)
    rows = [(i, j, y) for (i, j), y in np.ndenumerate(given)]
    assert 0 < math.log(evidence) - IBCC(base=1, bonus=20).fit(rows).trace_[-1] < 0.2


@every
def test_thousands_of_labels_on_a_task_do_not_underflow(model):
    rng = np.random.default_rng(0)
    task = np.arange(6).repeat(3000)
    label = (task % 2) ^ (rng.random(len(task)) < 0.1)
    proba = model.fit_predict_proba(task, rng.integers(5, size=len(task)), label)
    assert np.isfinite(proba.to_numpy()).all()
    assert model.labels_.tolist() == [0, 1] * 3


@every
def test_known_answers_stay_fixed(model, crowd):
    labels, truth = crowd(2)
    against = 1 - truth[:10]
    model.fit(labels, known=against)
    assert model.labels_[against.index].tolist() == against.tolist()
    assert (model.tasks_["confidence"][against.index] == 1).all()


def test_known_answers_expose_a_wrong_majority():
    truth = np.arange(60) % 2
    rows = [
        (t, w, y if w == "honest" else 1 - y)
        for t, y in enumerate(truth)
        for w in ("honest", "a", "b")
    ]
    assert DawidSkene().fit_predict(rows, known=dict(enumerate(truth[:40]))).tolist() == list(truth)


@pytest.mark.parametrize("method", ["auto", "mv", "ds", "ibcc", "mace", "two-coin"])
@pytest.mark.parametrize("n_workers", [1, 3])
def test_unanimous_labels_are_kept(method, n_workers):
    rows = [(t, w, y) for t, y in enumerate("aabab") for w in range(n_workers)]
    assert "".join(make_aggregator(method).fit_predict(rows)) == "aabab"


@pytest.mark.parametrize("method", ["auto", "mv", "ds", "ibcc", "mace"])
def test_a_single_class_is_certain(method):
    model = make_aggregator(method).fit([(1, "a", "x"), (1, "b", "x"), (2, "a", "x")])
    assert model.tasks_["confidence"].tolist() == [1, 1]


def test_smoothing_leaves_no_mistake_impossible():
    rows = [(t, w, t % 2) for t in range(4) for w in "ab"]
    assert DawidSkene().fit(rows).error_rates_.min().min() == 0
    assert DawidSkene(smoothing=1, max_iter=1, tol=0).fit(rows).error_rates_.iloc[0, 1] == 0.25


def test_the_random_start_follows_its_seed(crowd):
    labels, _ = crowd()
    first = [DawidSkene(start="random", random_state=s).fit(labels).trace_[0] for s in (1, 1, 2)]
    assert first[0] == first[1] != first[2]


@pytest.mark.slow
def test_mace_recovers_competence_and_keeps_its_best_start(crowd):
    labels, _ = crowd(n_tasks=1500)
    model = MACE(n_init=3).fit(labels)
    competence = model.workers_["competence"].sort_index()
    np.testing.assert_allclose(competence, [0.9, 0.8, 0.3, 0.3, 0.0], atol=0.06)
    assert model.trace_[-1] >= MACE(n_init=1).fit(labels).trace_[-1]


def test_the_default_chooses_the_model_that_made_the_data(crowd):
    assert Auto().fit(crowd(5)[0]).method_ == "mace"
    rng = np.random.default_rng(0)
    truth, task = rng.integers(3, size=500), np.arange(500).repeat(5)
    label = (truth[task] + (rng.random(len(task)) < 0.3)) % 3
    strangers = task, np.arange(len(task)), label  # Only pooling can learn from one label each.
    model = Auto().fit(*strangers)
    assert model.method_ == "ibcc"
    assert (model.labels_ == truth).mean() > (IBCC().fit_predict(*strangers) == truth).mean() + 0.05


def test_two_coin_gives_the_mode_and_intervals_of_the_beta_posterior():
    truth = dict(enumerate("yyyyyynnnn"))
    rows = [(t, "w", y) for t, y in enumerate("yyyyynnnyy")]
    model = TwoCoin(sensitivity_prior=(3, 2), specificity_prior={"w": (1, 1)}, level=0.9)
    worker = model.fit(rows, known=truth).workers_.loc["w"]
    assert worker[["sensitivity", "specificity"]].tolist() == pytest.approx([7 / 9, 0.5])
    ends = worker[["sensitivity_low", "sensitivity_high"]].tolist()
    assert ends == pytest.approx(stats.beta(3 + 5, 2 + 1).interval(0.9))
    swapped = TwoCoin(positive="n", sensitivity_prior=(1, 1)).fit(rows, known=truth)
    assert swapped.workers_.loc["w", "sensitivity"] == 0.5


def test_a_prior_can_trust_one_worker():
    rows = [(t, w, (t + (w != "expert")) % 2) for t in range(6) for w in ("expert", "a", "b")]
    trust = {"expert": (1000, 1)}
    found = TwoCoin(sensitivity_prior=trust, specificity_prior=trust).fit_predict(rows)
    assert found.tolist() == [0, 1] * 3


def test_a_fit_that_is_cut_short_says_so(crowd):
    with pytest.warns(SeqcrowdWarning, match="after 2 iterations"):
        assert not DawidSkene(max_iter=2).fit(crowd()[0]).converged_
    with pytest.raises(NotFittedError):
        _ = DawidSkene().error_rates_


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("ds", {"start": "best"}, "Unknown start"),
        ("ds", {"smoothing": -1}, "smoothing"),
        ("ds", {"max_iter": 0}, "max_iter"),
        ("ibcc", {"base": 0}, "base"),
        ("mace", {"n_init": 0}, "n_init"),
        ("two-coin", {"sensitivity_prior": (0.5, 1)}, "at least 1"),
        ("two-coin", {"sensitivity_prior": {"nobody": (2, 1)}}, "nobody"),
        ("two-coin", {"positive": "yes"}, "No label is 'yes'"),
        ("two-coin", {"level": 95}, "level"),
        ("mv", {"smoothing": 1}, "Unknown setting"),
        ("mean", {}, "for the kind number"),
        ("glad", {}, "Unknown method"),
    ],
)
def test_bad_settings_are_refused(method, settings, message, crowd):
    with pytest.raises(InputError, match=message):
        make_aggregator(method, **settings).fit(crowd(2, n_tasks=20)[0])
