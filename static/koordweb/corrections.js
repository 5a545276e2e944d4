// An error is about what was sent. It goes when its field is changed, or when a newer preview has judged the form.
(() => {
  const unmark = (field) => {
    field.removeAttribute("aria-invalid");
    field.closest(".errors")?.classList.remove("errors");
    document.querySelectorAll(`[id="${field.id}_error"]`).forEach((error) => error.remove());
    if (!field.form.querySelector("[aria-invalid]")) field.form.querySelector(".see-marked")?.remove();
  };
  document.addEventListener("input", ({ target }) => target.matches("[aria-invalid]") && unmark(target));
  document.addEventListener("htmx:afterSwap", ({ target }) => target.closest("form")?.querySelectorAll("[aria-invalid]").forEach(unmark));
})();
