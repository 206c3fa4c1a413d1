// What every form that changes something shares. `on` comes from tackroom.js.
const FORMS = "form[method=post]";
const RESEND_AFTER_MS = 3000;

// Typed text is kept in this tab's storage until its form has acted, so it outlives Back, a network cut and a login.
// The hidden fields are kept with it, so that old text is always sent with the revision that it was typed on.
const PREFIX = "tackroom draft ";
const NOT_KEPT = "button, [data-not-kept], [type=password], [type=file], [name=csrfmiddlewaretoken], [name=_form], [name=_org]";
const keptControls = (form) => [...form.querySelectorAll("[name]")].filter((each) => !each.matches(NOT_KEPT));
const hasText = (form) => form.querySelector("textarea, input:is([type=text], [type=number], [type=url], :not([type]))");
const isBox = (control) => control.type === "checkbox";
const valueOf = (control) => (isBox(control) && !control.checked ? null : control.value);
const fieldsOf = (form) => keptControls(form).map((control) => [control.name, valueOf(control)]);

function draftName(form) {
  const address = new URL(form.getAttribute("action") ?? "", location);
  const action = form.querySelector("[name=action]")?.value;
  return `${PREFIX}${document.body.dataset.user} ${form.dataset.draft ?? address.pathname + address.search + " " + action}`;
}

function keepDraft(form, sentAs = null) {
  if (!document.body.dataset.user || !hasText(form)) return;
  try {
    sessionStorage.setItem(draftName(form), JSON.stringify({ fields: fieldsOf(form), sentAs }));
  } catch {
    // The text is too large for the storage. An older draft must not come back in its place.
    sessionStorage.removeItem(draftName(form));
  }
}

function dropDrafts(isDropped) {
  for (const [name, draft] of Object.entries(sessionStorage)) {
    if (name.startsWith(PREFIX) && isDropped(JSON.parse(draft))) sessionStorage.removeItem(name);
  }
}

function dropDraftThatActed() {
  const key = document.cookie.match(/(?:^|; )tackroom_sent=(\w+)/)?.[1];
  if (key) dropDrafts((draft) => draft.sentAs === key);
}

// Says whether the person can see a difference.
function fill(form, fields) {
  const controls = new Set(keptControls(form));
  let hasChanged = false;
  for (const [name, value] of fields) {
    const control = [...controls].find((each) => each.name === name);
    controls.delete(control);
    if (!control) {
      // The form no longer has this field. It is sent all the same, and the server says what became of it.
      if (value) form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
      continue;
    }
    hasChanged ||= control.type !== "hidden" && valueOf(control) !== value;
    if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value));
    if (isBox(control)) control.checked = value !== null;
    else control.value = value;
  }
  return hasChanged;
}

function restoreDraft(form) {
  const draft = JSON.parse(sessionStorage.getItem(draftName(form)));
  if (!draft || form.querySelector("fieldset[disabled]")) return;
  // The server has refused this form, and has filled it in again itself, perhaps merged with a newer revision.
  if (draft.sentAs && "isAnswer" in document.body.dataset) return keepDraft(form);
  // A form whose fields come and go is handed its draft, and has to put it back itself.
  const restoresItself = "restoresItself" in form.dataset;
  const isDifferent = restoresItself ? JSON.stringify(draft.fields) !== JSON.stringify(fieldsOf(form)) : fill(form.cloneNode(true), draft.fields);
  if (!isDifferent) return sessionStorage.removeItem(draftName(form));
  form.dataset.isRestored = "";
  document.getElementById("restored").hidden = "draftIsPlain" in form.dataset;
  if (restoresItself) return form.dispatchEvent(new CustomEvent("draft-found", { bubbles: true, detail: draft.fields }));
  fill(form, draft.fields);
  form.dispatchEvent(new Event("input", { bubbles: true }));
}

dropDraftThatActed();
addEventListener("pageshow", dropDraftThatActed);
document.addEventListener("htmx:load", ({ target }) => {
  for (const form of target.matches(FORMS) ? [target] : target.querySelectorAll(FORMS)) restoreDraft(form);
});
on("input", FORMS, (form) => keepDraft(form));
// A name can change, or pass to another. So Back and a reload must reach a draft by the id in its form's address.
on("input", "[data-own-address]", (form) => {
  const address = new URL(form.getAttribute("action"), location);
  address.search ||= location.search;
  if (address.href !== location.href) history.replaceState(null, "", address);
});
on("submit", "[action='/logout']", () => dropDrafts(() => true));
on("click", "[data-discard]", () => {
  for (const form of document.querySelectorAll("[data-is-restored]")) {
    sessionStorage.removeItem(draftName(form));
    form.removeAttribute("data-guard");
  }
  location.reload();
});

// Closing the tab would lose unsaved typing, so leaving asks first.
on("input", "[data-guard]", (form, event) => event.target.closest("[data-aside]") || (form.dataset.guard = "changed"));
addEventListener("beforeunload", (event) => document.querySelector("[data-guard=changed]") && event.preventDefault());

// A form that waits for a model says so. Going back to it makes it usable again.
function showWaiting(form) {
  const button = form.querySelector("button");
  const before = { disabled: false, textContent: button.textContent };
  Object.assign(button, { disabled: true, textContent: form.dataset.waits });
  addEventListener("pageshow", () => Object.assign(button, before), { once: true });
}

// The server acts once on a form that is sent twice, but only its first answer can show a new secret.
const lastSent = new WeakMap();
on("submit", FORMS, (form, event) => {
  if (event.defaultPrevented) return;
  const notice = document.getElementById("not-sent");
  // A console on this machine can be reached without a network.
  const isCutOff = notice && !navigator.onLine && !/^(localhost|127\.0\.0\.1|\[::1\])$/.test(location.hostname);
  if (notice) notice.hidden = !isCutOff;
  if (isCutOff) notice.focus();
  if (isCutOff || Date.now() - lastSent.get(form) < RESEND_AFTER_MS) return event.preventDefault();
  lastSent.set(form, Date.now());
  addEventListener("pageshow", () => lastSent.delete(form), { once: true });
  if (sessionStorage.getItem(draftName(form))) keepDraft(form, form.elements._form?.value);
  if ("guard" in form.dataset) form.dataset.guard = "";
  if (form.dataset.waits) showWaiting(form);
});
