"""``seqcrowd convert``: the votes, unaggregated, in another format."""

from seqcrowd.cli.inputs import Inputs
from seqcrowd.cli.options import with_option_groups
from seqcrowd.cli.outputs import Output
from seqcrowd.cli.terminal import count, say


@with_option_groups
def command(inputs: Inputs, output: Output) -> None:
    """Write the votes, unaggregated, in another format."""
    output.check([*inputs.paths, inputs.texts], votes=True)
    corpus = inputs.read()
    output.write(corpus)
    say(f"Wrote {count(corpus.n_votes, 'vote')} to {output.place}.")
