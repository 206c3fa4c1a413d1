import re

from drf_spectacular.openapi import AutoSchema


class Schema(AutoSchema):
    def get_operation_id(self) -> str:
        """From the whole path, because lists and items share their plain segments."""
        return "_".join([self.method.lower(), *re.findall(r"[a-z]+", self.path.removeprefix("/api/v1"))])

    def get_summary(self) -> str:
        return self.get_description().partition(". ")[0].rstrip(".")
