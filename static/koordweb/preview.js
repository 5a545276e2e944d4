// The admin's previews and progress follow the server. When it fails to answer, they say so and keep trying.
(() => {
  const RETRY_MS = 5000;
  let retry;
  const show = (failed) => {
    document.getElementById("offline").hidden = !failed;
    document.getElementById("result")?.classList.toggle("outdated", failed);
    clearTimeout(retry);
    if (failed && document.getElementById("result")) retry = setTimeout(() => htmx.trigger("#result", "retry"), RETRY_MS);
  };
  for (const name of ["sendError", "responseError", "timeout"]) document.addEventListener(`htmx:${name}`, () => show(true));
  document.addEventListener("htmx:afterSwap", () => show(false));
})();
