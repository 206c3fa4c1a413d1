// A link or a filter opens in the organisation of the page that it is on, even if another tab has switched since.
// The server reads this cookie once and deletes it. `on` comes from tackroom.js.
function stayInOrganisation() {
  const orgId = document.body.dataset.user?.split(" ")[0];
  if (orgId) document.cookie = `tackroom_link_org=${orgId}; path=/; max-age=10; samesite=strict`;
}

for (const name of ["click", "auxclick", "contextmenu"]) on(name, "a[href^='/'], a[href^='?']", stayInOrganisation);
on("submit", "form:not([method=post])", stayInOrganisation);
