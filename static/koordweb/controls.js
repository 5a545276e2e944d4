// Conveniences. Every page works without them.
(() => {
  const reveal = () => document.querySelectorAll("[data-copy]").forEach((button) => (button.hidden = false));
  // On a narrow screen a list's row becomes a block, in which each cell has its column's heading.
  const label = () => {
    for (const table of document.querySelectorAll("table.list")) {
      const headings = [...table.tHead.rows[0].cells].map((cell) => cell.firstChild?.textContent);
      for (const row of table.tBodies[0].rows) {
        let column = 0;
        for (const cell of row.cells) {
          if (cell.matches("td") && cell.colSpan === 1) cell.dataset.label ??= headings[column];
          column += cell.colSpan;
        }
      }
      table.classList.add("stacks");
    }
  };
  for (const step of [reveal, label]) {
    step();
    // On capture, since refresh.js restores the place by the layout that results.
    document.addEventListener("htmx:afterSwap", step, true);
  }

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
      event.target.textContent = event.target.dataset.copied;
    } catch {
      // The clipboard is closed to pages that are neither HTTPS nor local.
      source.closest("details").open = true;
      getSelection().selectAllChildren(source);
      event.target.textContent = event.target.dataset.selected;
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
