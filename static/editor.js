// The editor of a harness or an agent. `on` comes from tackroom.js.
const editor = document.getElementById("editor");

// Enter would press Save. In a field that is no part of the draft, it presses the button beside that field, if any.
on("keydown", "[data-aside] :is(input, select)", (control, event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  control.closest("[data-aside]").querySelector("button")?.click();
});

// A test's result is about the draft as it was when the test began.
function draftNow() {
  const ignored = "button, [name=note], .choice:not(:has(> .check :checked)) .fields *";
  const controls = [...editor.querySelectorAll("fieldset [name]")].filter((control) => !control.matches(ignored));
  return JSON.stringify(controls.map((control) => (control.type === "checkbox" ? control.checked : control.value)));
}

let sentDraft = null;
let testedDraft = null;
function markEditedDraft() {
  const notice = document.getElementById("draft-edited");
  if (notice) notice.hidden = !document.querySelector("#draft-test [data-study]") || draftNow() === testedDraft;
}
on("htmx:beforeRequest", "[hx-target='#draft-test']", () => (sentDraft = draftNow()));
on("htmx:afterRequest", "[hx-target='#draft-test']", (button, { detail }) => {
  if (detail.successful) testedDraft = sentDraft;
  markEditedDraft();
});
on("input", "#editor", markEditedDraft);

// The preview says what the chosen harness brings. A capability that is not ticked here starts from those settings.
const inheritedNow = () => document.querySelector("[data-inherited]")?.dataset.inherited;
let shownInherited = inheritedNow();
on("htmx:afterSwap", "#preview", () => {
  if (!inheritedNow() || inheritedNow() === shownInherited) return;
  shownInherited = inheritedNow();
  const inherited = new Map(Object.entries(JSON.parse(shownInherited)));
  for (const choice of editor.querySelectorAll("[data-ref]")) {
    const settings = inherited.get(choice.dataset.ref);
    for (const mark of choice.querySelectorAll("[data-if-inherited]")) mark.hidden = !settings;
    if (choice.querySelector("[type=checkbox]").checked) continue;
    for (const control of choice.querySelectorAll(".fields [name]")) control.value = settings?.[control.name] ?? "";
  }
});
