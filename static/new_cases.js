// A spreadsheet is shown as soon as it is chosen or dropped. `on` comes from tackroom.js.
on("change", "[data-drop] [type=file]", (input) => input.files.length && input.form.requestSubmit());
on("dragover", "[data-drop]", (form, event) => {
  event.preventDefault();
  form.dataset.drop = "over";
});
on("dragleave", "[data-drop]", (form) => (form.dataset.drop = ""));
on("drop", "[data-drop]", (form, event) => {
  event.preventDefault();
  form.dataset.drop = "";
  form.elements.file.files = event.dataTransfer.files;
  form.elements.file.dispatchEvent(new Event("change", { bubbles: true }));
});
