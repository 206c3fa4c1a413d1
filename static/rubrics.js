// A criterion that forms.js has put back after a reload would otherwise be sent while it is out of sight.
on("input", "#rubric-form", (form) => {
  const adding = form.querySelector("details.more");
  if (adding && (form.elements.new_name.value || form.elements.new_text.value)) adding.open = true;
});
