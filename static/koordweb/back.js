// After Back, a browser puts the newer filter into the boxes, over the rows of the older one.
addEventListener("pageshow", (event) => {
  if (!event.persisted && performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  // Chromium fills the boxes in after this event.
  setTimeout(() => {
    for (const form of document.forms) if (form.method === "get" || form.matches("[autocomplete=off]")) form.reset();
  });
});
