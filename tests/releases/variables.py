"""The environment variables that a checkout's code names. Docs, comments, messages and help do not count."""

import ast
import re

# Other upper-case texts are keys of Django's settings. TACKROOM_STEP_* passes only between processes of one release.
NAME = re.compile(
    r"(TACKROOM(?!_STEP_)|AGENTIC|GITHUB|GIT|CI|BUILDKITE|CIRCLE|BUILD|BRANCH|CHANGE)(_[A-Z0-9]+)+"
    r"|[A-Z_]+_(API_KEY|API_BASE|API_URL|BASE_URL|ENDPOINT|HOST|TOKEN|MODEL_NAME|CA_BUNDLE|CERT_FILE)"
    r"|KUBECONFIG|NO_COLOR"
)
PREFIX = re.compile(r"([A-Z0-9]+_)+")


def variables_in_python(source):
    tree = ast.parse(source)
    unused = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    texts = {node.value for node in ast.walk(tree) if _is_text(node) and id(node) not in unused}
    # A module that reads f"AGENTIC_K8S_{suffix}" gives each suffix to a function as its first argument.
    starts = [node.values[0] for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) and node.values]
    prefixes = {node.value for node in starts if _is_text(node) and PREFIX.fullmatch(node.value)}
    firsts = [node.args[0] for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
    suffixes = {node.value for node in firsts if _is_text(node)}
    joined = {
        prefix + end for prefix in prefixes for end in suffixes if not end.startswith(prefix.split("_")[0])
    }
    return set(filter(NAME.fullmatch, texts | joined))


def _is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def variables(root):
    apps = [path.parent for path in root.glob("*/__init__.py") if path.parent.name != "tests"]
    files = (
        file for app in apps for file in app.rglob("*.py") if "examples" not in file.relative_to(root).parts
    )
    names = set().union(*(variables_in_python(file.read_text()) for file in files))
    wrapper = (root / "scripts/run-user-harness.sh").read_text()
    names.update(re.findall(r"^[^#\n]*\$\{(AGENTIC_\w+)", wrapper, re.MULTILINE))
    return {f"variable {name}" for name in names}
