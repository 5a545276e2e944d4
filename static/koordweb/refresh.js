// Pages refresh by swapping #live. This keeps the reader's place across a swap, and says when refreshing fails.
(() => {
  const live = () => document.getElementById("live");
  const all = (selector) => [...live().querySelectorAll(selector)];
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

  // Finds an element's successor: the one in the same position among its like, under the same id.
  const finder = (element) => {
    const { id } = element.closest("[id]");
    const alike = () => [...(document.getElementById(id)?.getElementsByTagName(element.tagName) ?? [])];
    const index = alike().indexOf(element);
    return () => (index < 0 ? document.getElementById(id) : alike()[index]);
  };

  document.addEventListener("htmx:beforeSwap", (event) => {
    if (!event.detail.shouldSwap) return;
    const focused = document.activeElement;
    place = {
      top: scrollY,
      open: all("details").map((details) => [finder(details), details.open]),
      scrolled: all("div, ul, pre").filter((box) => box.scrollTop || box.scrollLeft).map((box) => [finder(box), box.scrollLeft, box.scrollTop]),
      focused: live().contains(focused) ? finder(focused) : () => null,
    };
    // Filters that nobody has touched are not preserved, so that they offer the values that occur now.
    if (!typed) document.querySelector("#filters:not(:focus-within)")?.removeAttribute("id");
  });

  document.addEventListener("htmx:afterSwap", () => {
    if (!place || !live()) return;
    for (const [find, open] of place.open) find()?.toggleAttribute("open", open);
    for (const [find, left, top] of place.scrolled) find()?.scrollTo(left, top);
    scrollTo(scrollX, place.top);
    place.focused()?.focus({ preventScroll: true });
  });

  document.addEventListener("htmx:afterRequest", (event) => {
    document.getElementById("offline").hidden = event.detail.xhr.status === 200;
  });
})();
