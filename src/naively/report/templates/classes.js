// Shows the class that is picked, or that a link points to.
(() => {
  const picker = document.getElementById("class-picker"), views = document.querySelectorAll(".class-view");
  const show = () => views.forEach((view, place) => (view.hidden = place !== picker.selectedIndex));
  picker.addEventListener("change", show);
  for (const link of document.querySelectorAll("a[data-class]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      picker.selectedIndex = link.dataset.class;
      show();
      document.getElementById("classes").scrollIntoView();
      picker.focus({ preventScroll: true });
    });
  }
  show();
})();
