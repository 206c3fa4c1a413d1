// The review page's keys.
{
  // The next answer appears so quickly that the second half of a double press or click would label it unread.
  const PAUSE_MS = 350;
  const buttons = [...document.querySelectorAll("[data-review] button")];
  const note = document.getElementById("note");
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), PAUSE_MS);

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.target === note && (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) {
      event.preventDefault();
      return note.blur();
    }
    if (event.repeat || event.target.closest("input, select, textarea")) return;
    const controls = [...document.querySelectorAll("[data-review] [aria-keyshortcuts]")];
    const control = controls.find((each) => each.getAttribute("aria-keyshortcuts") === event.key.toLowerCase());
    if (!control) return;
    event.preventDefault();
    if (control === note) note.focus();
    else control.click();
  });
}
