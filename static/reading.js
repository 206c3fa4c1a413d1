// Reading a run: a trial opens beside the list, and j and k move through it. `on` comes from tackroom.js.
// The server draws the whole page for each address, so the list, the open trial and the address always agree.
(() => {
  const byId = (id) => document.getElementById(id);
  const LIST = "#outcomes,#failures,#rows";
  const STEPS = { j: "next-trial", k: "previous-trial", Escape: "close-trial" };
  const isOpen = () => byId("pane")?.hidden === false;
  let loading = null;
  // Keys that were pressed while a trial was loading.
  const waitingKeys = [];

  async function open(address) {
    const before = byId("pane").dataset.trial;
    const oldPane = byId("pane");
    const parts = { target: "#pane", select: "#pane", selectOOB: `#live,${LIST}`, swap: "outerHTML settle:0ms" };
    // While the run goes on, its summary is drawn again too, because that is what asks for updates of this address.
    const headers = "live" in byId("live").dataset ? {} : { "X-List-Only": "yes" };
    const request = htmx.ajax("get", address, { source: "#loader", push: address, headers, ...parts }).catch(() => {});
    loading = request;
    await request;
    if (loading !== request) return;
    loading = null;
    if (byId("pane") === oldPane) waitingKeys.length = 0;
    else showPlace(before);
    while (waitingKeys.length && !loading) step(waitingKeys.shift());
  }

  function showPlace(trialBefore) {
    const link = byId(`t${byId("pane").dataset.trial ?? trialBefore}`);
    // The pane is as tall as the window, so the run's header has to make room.
    const top = document.querySelector(".reading").getBoundingClientRect().top;
    if (isOpen() && (top > 12 || !byId("trials").offsetParent)) scrollBy(0, top - 12);
    link?.closest("tr").scrollIntoView({ block: isOpen() ? "nearest" : "center" });
    (isOpen() ? byId("pane") : link)?.focus({ preventScroll: true });
  }

  function step(key) {
    if (!byId("pane") || isOpen()) return byId(STEPS[key])?.click();
    if (key === "Escape") return;
    const focused = document.activeElement.closest("#rows tbody tr");
    (focused ?? byId("rows")).querySelector("[data-opens]")?.click();
  }

  const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

  on("click", "[data-opens]", (link, event) => {
    if (!byId("pane") || hasModifier(event) || event.shiftKey) return;
    event.preventDefault();
    const address = new URL(link.dataset.opens || link.href, location);
    open(address.pathname + address.search);
  });

  // All of a row opens its trial, unless the click was to select some text.
  on("click", "#rows tbody tr", (row, event) => {
    if (event.target.closest("a") || hasModifier(event) || !getSelection().isCollapsed) return;
    row.querySelector("[data-opens]").click();
  });

  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.closest?.("input, textarea, select, [contenteditable]");
    if (!Object.hasOwn(STEPS, event.key) || isTyping || hasModifier(event) || event.defaultPrevented) return;
    event.preventDefault();
    // A key that is held down must not carry on after it is let go.
    if (!loading) step(event.key);
    else if (!event.repeat) waitingKeys.push(event.key);
  });

  // A label that was given in the pane shows in the list and in the judge's standing too.
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (!isOpen() || loading || !detail.successful || detail.requestConfig.verb === "get") return;
    const address = location.pathname + location.search;
    htmx.ajax("get", address, { source: "#loader", swap: "none", selectOOB: `#live,#steps,${LIST}` }).catch(() => {});
  });

  if (isOpen()) showPlace();
})();
