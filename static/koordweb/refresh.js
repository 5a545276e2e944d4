// Pages refresh by swapping #live. This keeps the reader's place across a swap, and says when refreshing fails.
(() => {
  const live = () => document.getElementById("live");
  const all = (selector) => [...live().querySelectorAll(selector)];
  const FOCUSABLE = "a, button, input, select, summary, [tabindex]";
  let place = null;

  document.addEventListener("htmx:beforeRequest", (event) => {
    const reading = !document.getSelection().isCollapsed || document.activeElement.matches("#live select");
    if (event.target === live() && (document.hidden || reading)) event.preventDefault();
  });

  // A refresh that finds the session ended leaves for the sign-in, unless that would throw typing away.
  let typed = false;
  document.addEventListener("input", () => (typed = true));
  document.addEventListener("htmx:beforeOnLoad", (event) => {
    const stays = typed && Boolean(event.detail.xhr.getResponseHeader("HX-Redirect"));
    document.getElementById("signed-out").hidden = !stays;
    if (stays) event.preventDefault();
  });

  document.addEventListener("htmx:beforeSwap", () => {
    place = {
      top: scrollY,
      open: all("details[open][id]").map((details) => details.id),
      scrolled: all(".scroll").map((box) => box.scrollLeft),
      focused: all(FOCUSABLE).indexOf(document.activeElement),
    };
  });

  document.addEventListener("htmx:afterSwap", () => {
    if (!place || !live()) return;
    for (const id of place.open) document.getElementById(id)?.setAttribute("open", "");
    all(".scroll").forEach((box, index) => (box.scrollLeft = place.scrolled[index] ?? 0));
    scrollTo(scrollX, place.top);
    all(FOCUSABLE)[place.focused]?.focus({ preventScroll: true });
  });

  document.addEventListener("htmx:afterRequest", (event) => {
    document.getElementById("offline").hidden = event.detail.xhr.status === 200;
  });
})();
