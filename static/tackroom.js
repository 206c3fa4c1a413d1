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
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const wasReplaced = detail.xhr.status === 0 && detail.failed === undefined && !detail.error;
  if (!wasReplaced) document.getElementById("offline").hidden = detail.successful;
});
document.addEventListener("htmx:sendError", () => (document.getElementById("offline").hidden = false));

// What does not fit opens at the part that matters: the current page in the navigation, the newest runs in a heat map,
// the offending text in an answer.
const here = document.querySelector(".side nav [aria-current]");
if (here) here.parentElement.scrollLeft = here.offsetLeft - innerWidth / 3;
for (const map of document.querySelectorAll(".from-end")) map.scrollLeft = map.scrollWidth;
function showFirstMark() {
  const mark = document.querySelector("#answer mark");
  const box = mark?.parentElement;
  if (box) box.scrollTop += mark.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
}
showFirstMark();

// Ticking a third box lets go of the first.
const ticked = [];
on("change", "[data-two]", (box) => {
  ticked.splice(0, Infinity, ...ticked.filter((other) => other.checked), ...(box.checked ? [box] : []));
  if (ticked.length > 2) ticked.shift().checked = false;
});
