"""The sizes past which an import is refused. docs/promptfoo.md lists them."""

from evals_app.packs.limits import MIB

MAX_CASES = 20_000
MAX_AGENTS = 200
MAX_FILES = 2000
MAX_READ_BYTES = 64 * MIB
MAX_WRITTEN_CHARACTERS = 16 * MIB
# For each value that is read, check that is converted and step of a template, in all the cases together.
MAX_STEPS = 2_000_000
# For the variables and the filled templates of all the cases together.
MAX_FILLED_CHARACTERS = 128 * MIB
MAX_DEPTH = 30
