from evals_app.models import Study
from evals_app.studies.sides import Procedure


def experiment(study: Study) -> Procedure:
    raise NotImplementedError
