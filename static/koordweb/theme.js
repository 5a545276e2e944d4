// Runs before the page is drawn, so that a chosen theme never flashes the other one. The admin uses the same key.
(() => {
  const THEMES = ["auto", "light", "dark"];
  const root = document.documentElement;
  root.dataset.theme = THEMES.includes(localStorage.theme) ? localStorage.theme : "auto";

  document.addEventListener("DOMContentLoaded", () => {
    const button = document.getElementById("theme");
    const show = () => (button.textContent = button.dataset[root.dataset.theme]);
    button.hidden = false;
    show();
    button.addEventListener("click", () => {
      localStorage.theme = root.dataset.theme = THEMES[(THEMES.indexOf(root.dataset.theme) + 1) % THEMES.length];
      show();
    });
  });
})();
