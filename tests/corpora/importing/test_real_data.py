from benchmarks.alignment import compare


def test_submitted_votes_get_their_published_spans(real_data):
    result = compare()
    assert result.votes == 3496
    assert result.same / result.votes >= 0.95
