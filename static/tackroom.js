// The little that HTML and htmx cannot do alone. Every page works without it, but does not update itself.
const on = (name, selector, act) =>
  document.addEventListener(name, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });

on("click", "[data-theme-switch]", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  document.cookie = `tackroom_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});

on("click", "[data-confirm]", (button, event) => confirm(button.dataset.confirm) || event.preventDefault());

// Arrow keys change a closed select at each step, so from the keyboard a filter waits for Enter.
let usedKeyboard = false;
on("keydown", "*", () => (usedKeyboard = true));
on("pointerdown", "*", () => (usedKeyboard = false));
on("change", "[data-filters] :is(select, [type=checkbox])", (control) => usedKeyboard || control.form.requestSubmit());
on("formdata", "[data-filters]", (form, { formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

on("change", "[data-in-address] select", (select) => {
  const address = new URL(location);
  select.value ? address.searchParams.set(select.name, select.value) : address.searchParams.delete(select.name);
  history.replaceState(null, "", address);
});

on("keydown", "[data-enter-sends]", (box, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  box.form.requestSubmit();
});

// An update keeps what the reader has opened, selected and scrolled to.
const opened = new Map();
const tables = () => [...document.querySelectorAll("#live .scroll")];
let scrolled = [];
let wasAtEnd = false;
on("click", "[data-keep] > summary", ({ parentElement: details }) => opened.set(details.id, !details.open));
on("htmx:beforeSwap", "[data-live]", (region, event) => {
  const focus = document.activeElement;
  const isInUse = !getSelection().isCollapsed || (usedKeyboard && region.contains(focus) && !focus.id);
  if (isInUse) event.detail.shouldSwap = false;
  else scrolled = tables().map((table) => table.scrollLeft);
});
document.addEventListener("htmx:afterSwap", () => {
  for (const [index, table] of tables().entries()) table.scrollLeft = scrolled[index] ?? 0;
  showFirstMark();
});
on("htmx:beforeSwap", "#tail", () => (wasAtEnd = innerHeight + scrollY > document.body.scrollHeight - 80));
document.addEventListener("htmx:afterSettle", () => {
  for (const [id, isOpen] of opened) document.getElementById(id)?.toggleAttribute("open", isOpen);
  if (wasAtEnd) document.getElementById("end")?.scrollIntoView({ block: "nearest" });
});
on("htmx:beforeRequest", "[data-live]", (region, event) => document.hidden && event.preventDefault());

// A request that fails changes nothing on the page. A notice says why, until the same part of the page succeeds.
let failedPart = null;
const isPolling = (part) => part.getAttribute("hx-trigger")?.startsWith("every");
const linkTo = (href, textContent) => Object.assign(document.createElement("a"), { href, textContent });

function showFailure(part, text, link) {
  const notice = document.getElementById("offline");
  failedPart = part;
  // A poll fails many times in the same way, and a screen reader should hear of it once.
  if (!notice.hidden && notice.firstChild?.data === `${text} `) return;
  notice.replaceChildren(`${text} `, link ?? "");
  notice.hidden = false;
}

function showUpdateFailure(part, reason) {
  const text = isPolling(part)
    ? `This page could not be brought up to date. ${reason} It keeps trying.`
    : `That request failed. ${reason} What you typed is still here.`;
  showFailure(part, text);
}

// The server asks for a reload when the login has expired. That would take the page away from someone who is typing.
on("htmx:beforeOnLoad", "*", (part, event) => {
  if (!event.detail.xhr.getResponseHeader("HX-Refresh")) return;
  event.preventDefault();
  const login = `/login?${new URLSearchParams({ next: location.pathname + location.search })}`;
  showFailure(part, "You are no longer logged in, so this page is not up to date. What you typed is kept.", linkTo(login, "Log in"));
});
on("htmx:sendError", "*", (part) => showUpdateFailure(part, "The server could not be reached."));
on("htmx:responseError", "*", (part, { detail: { xhr } }) => {
  const errorPage = new DOMParser().parseFromString(xhr.responseText, "text/html");
  const reason = errorPage.getElementById("refusal")?.textContent ?? `The server answered with error ${xhr.status}.`;
  if (!isPolling(part) || ![403, 404].includes(xhr.status)) return showUpdateFailure(part, reason);
  part.dataset.hasStopped = "";
  const step = errorPage.querySelector(".next-steps a");
  showFailure(part, `This page no longer updates. ${reason}`, step && linkTo(step.getAttribute("href"), step.textContent));
});
on("htmx:beforeRequest", "[data-has-stopped]", (part, event) => event.target === part && event.preventDefault());
document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
  if (!detail.successful || !failedPart || (target !== failedPart && failedPart.isConnected)) return;
  document.getElementById("offline").hidden = true;
  failedPart = null;
});

// A file that the server would refuse is not sent.
on("change", "[data-max-bytes]", (input) => {
  const largest = Math.max(0, ...[...input.files].map((file) => file.size));
  const [size, limit] = [largest, input.dataset.maxBytes].map((bytes) => bytes / 2 ** 20);
  const subject = input.files.length > 1 ? "One of these files" : "This file";
  const fault = size >= limit ? `${subject} is ${size.toFixed(1)} MiB, and the limit is ${limit} MiB. Choose a smaller one.` : "";
  input.setCustomValidity(fault);
  Object.assign(document.getElementById(input.getAttribute("aria-describedby")), { textContent: fault, hidden: !fault });
});

// What does not fit opens at the part that matters: the current page in the navigation, the newest runs in a heat map,
// the offending text in an answer.
const here = document.querySelector(".side nav [aria-current]");
if (here) here.parentElement.scrollLeft = here.offsetLeft - innerWidth / 3;
for (const map of document.querySelectorAll(".from-end")) map.scrollLeft = map.scrollWidth;
let shownMark = null;
function showFirstMark() {
  const mark = document.querySelector("#answer mark");
  // An update of another part of the page must not scroll an answer that is being read.
  const box = mark !== shownMark && mark?.parentElement;
  shownMark = mark;
  if (box) box.scrollTop += mark.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
}
showFirstMark();

// Ticking a third box lets go of the first.
const ticked = [];
on("change", "[data-two]", (box) => {
  ticked.splice(0, Infinity, ...ticked.filter((other) => other.checked), ...(box.checked ? [box] : []));
  if (ticked.length > 2) ticked.shift().checked = false;
});
