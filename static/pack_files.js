// A problem or an overlap leads to its line in the text box. `on` comes from tackroom.js.
on("click", "[data-line]", (link, event) => {
  const box = document.getElementById("text-field");
  if (!box) return;
  event.preventDefault();
  const lines = box.value.split("\n");
  const index = Math.min(link.dataset.line, lines.length) - 1;
  const start = lines.slice(0, index).reduce((length, line) => length + line.length + 1, 0);
  // Browsers scroll to the caret on focus, but not to a selection.
  box.setSelectionRange(start, start);
  box.blur();
  box.focus();
  box.setSelectionRange(start, start + lines[index].length);
});
