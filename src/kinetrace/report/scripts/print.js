// The Print button. On paper nothing can be clicked, so the collapsed tables are open while the page prints.

let collapsed = [];

addEventListener("beforeprint", () => {
  collapsed = [...document.querySelectorAll("details:not([open])")];
  for (const details of collapsed) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of collapsed) details.open = false;
});
document.querySelector(".print").addEventListener("click", () => print());
