// Conveniences. Every page works without them.
(() => {
  const reveal = () => document.querySelectorAll("[data-copy]").forEach((button) => (button.hidden = false));
  reveal();
  document.addEventListener("htmx:afterSwap", reveal);

  document.addEventListener("keydown", (event) => {
    const search = document.getElementById("search");
    if (event.key !== "/" || !search || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
    event.preventDefault();
    search.select();
    search.focus();
  });

  // A link to a closed section opens it.
  document.addEventListener("click", (event) => {
    const target = document.getElementById(event.target.closest('a[href^="#"]')?.hash.slice(1));
    if (target?.matches("details")) target.open = true;
  });

  document.addEventListener("click", async (event) => {
    const source = document.getElementById(event.target.dataset?.copy);
    if (!source) return;
    try {
      await navigator.clipboard.writeText(source.textContent);
      event.target.textContent = "Copied";
    } catch {
      // The clipboard is closed to pages that are neither HTTPS nor local.
      source.closest("details").open = true;
      getSelection().selectAllChildren(source);
      event.target.textContent = "Selected: now copy it";
    }
  });

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.dataset.working || event.submitter?.name === "csv" || form.querySelector(".working")) return;
    const note = Object.assign(document.createElement("label"), { className: "working muted", textContent: form.dataset.working });
    note.append(document.createElement("progress"));
    form.append(note);
  });
  addEventListener("pageshow", () => document.querySelectorAll(".working").forEach((note) => note.remove()));

  const nodeUnder = (event) => {
    const map = event.target.closest?.(".heat");
    if (!map) return null;
    const box = map.getBoundingClientRect();
    const columns = Number(map.dataset.columns);
    const [column, row] = [event.clientX - box.left, event.clientY - box.top].map((at) => Math.floor((at * columns) / box.width));
    map.names ??= map.dataset.names.split(" ");
    const name = map.names[row * columns + column];
    return name ? { name, url: `${map.dataset.url}${encodeURIComponent(name)}/` } : null;
  };
  document.addEventListener("mousemove", (event) => {
    const node = nodeUnder(event);
    if (node) document.getElementById("heat-node").textContent = node.name;
  });
  document.addEventListener("click", (event) => {
    const node = nodeUnder(event);
    if (node) location.assign(node.url);
  });
})();
