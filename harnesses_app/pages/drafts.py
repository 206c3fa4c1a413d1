"""What the editor's form, preview, name check and test share: the draft, and the revision that it was typed on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.utils.functional import cached_property

from harnesses_app.definitions.capabilities import all_capabilities, mcp_ids, stored_mcp_servers
from harnesses_app.definitions.drafts import draft_layers
from harnesses_app.definitions.edit_merge import Clash, merge_edits
from harnesses_app.definitions.preview import describe
from harnesses_app.definitions.queries import find
from harnesses_app.definitions.revisions import definition_of, find_revision, layers_at
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Harness, Status, StoredCapability
from harnesses_app.pages.config_forms import config_values
from harnesses_app.pages.definitions import DefinitionPage
from harnesses_app.pages.editor_form import read_form
from harnesses_app.pages.form_errors import page_message
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge


class DraftPage(DefinitionPage):
    def find_row(self, ref: str) -> Any:
        """By its id, an editor also finds one that was deleted, since their draft of it may still be open."""
        is_allowed = is_id(ref, self.noun) and self.actor.can("editor")
        row = self.kind.objects.filter(org=self.org_id, pk=ref).first() if is_allowed else None
        return row or super().find_row(ref)

    @property
    def below_field(self) -> str:
        """The field that names the harness that the draft stands on."""
        return "parent_harness_id" if self.kind is Harness else "harness_id"

    @cached_property
    def capabilities(self) -> list[StoredCapability]:
        return list(all_capabilities(self.org_id))

    @cached_property
    def base(self) -> Json:
        """The definition that the form was filled from."""
        if not self.row.revision:
            return definition_of(self.row)
        definition: Json = find_revision(self.row, self.based_on).definition
        return definition

    def harness_below(self, values: Mapping[str, Any]) -> Harness | None:
        return Harness.objects.filter(org=self.org_id, pk=values.get(self.below_field) or "").first()

    def inherited(self, values: Mapping[str, Any]) -> dict[str, Json]:
        """The config of each capability that the chosen harness brings."""
        below = self.harness_below(values)
        layers = layers_at(below) if below else []
        return {use.ref: use.config for layer in layers for use in layer.capabilities}

    def inherited_values(self, values: Mapping[str, Any]) -> dict[str, dict[str, str]]:
        return {ref: config_values(ref, config) for ref, config in self.inherited(values).items()}

    def merged_draft(self) -> tuple[Json, list[Clash]]:
        """What was typed, with whatever others have saved since the form was shown."""
        draft = read_form(self.typed, self.capabilities, self.base, self.inherited(self.typed))
        if self.based_on >= self.row.revision:
            return draft, []
        merged, clashes = merge_edits(self.base, draft, find_revision(self.row).definition)
        return merged, [self._with_names(clash) for clash in clashes]

    def _with_names(self, clash: Clash) -> Clash:
        if clash.place not in ("Parent", "Harness"):
            return clash
        mine, theirs = (self.harness_below({self.below_field: pk}) for pk in (clash.mine, clash.theirs))
        return replace(clash, mine=mine and mine.name, theirs=theirs and theirs.name)

    def draft(self) -> Json:
        return self.checked(self.merged_draft()[0])

    def checked(self, draft: Json) -> Json:
        """Refuses a choice that has been deleted since the form offered it."""
        below = self.harness_below(draft)
        if below and below.status == Status.DELETED:
            raise UserError(
                f"The harness {below.name} has been deleted. Choose another.", field=self.below_field
            )
        known = {row.ref for row in self.capabilities}
        for use in draft["capabilities"]:
            if use["ref"] not in known:
                message = f"The capability {use['ref']} has been deleted. Untick it, or add it again first."
                raise UserError(message, field="capabilities")
        return draft

    def preview(self, draft: Json | None) -> Json:
        """Of the draft, or without one of the row as it is saved."""
        try:
            if draft is not None:
                layers = draft_layers(self.actor, self.row, self.checked(draft))
            else:
                layers = [
                    *(layers_at(self.row.harness) if isinstance(self.row, Agent) else ()),
                    *layers_at(self.row),
                ]
            if on_top := self.typed.get("agent") or self.request.GET.get("agent"):
                layers += layers_at(find(Agent, self.org_id, on_top, "agent"))
            preview = describe(merge(layers), stored_mcp_servers(self.org_id, mcp_ids(layers)))
        except UserError as error:
            return {"preview_problem": page_message(error)}
        return {"preview": preview, "default_model": "" if preview["model"] else self._default_model(layers)}

    def _default_model(self, layers: list[Layer]) -> str:
        with suppress(UserError):
            return self.registry.choose(layers, None, None, {}).label
        return ""
