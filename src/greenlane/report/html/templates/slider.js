// Copies one row of the table of thresholds into the figures above it. It computes nothing.
for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const table = slider.querySelector("table");
  const box = table.parentElement;
  const keys = Array.from(table.tHead.rows[0].cells, (cell) => cell.dataset.key);
  const show = () => {
    const row = table.tBodies[0].rows[input.valueAsNumber];
    const texts = Array.from(row.cells, (cell) => cell.textContent);
    keys.forEach((key, place) => {
      slider.querySelector(`[data-show="${key}"]`).textContent = texts[place];
    });
    slider.dataset.proved = row.dataset.proved;
    input.setAttribute("aria-valuetext", `${texts[0]}, ${texts[1]}`);
    table.querySelector("[aria-current]").removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
    slider.querySelector(".moved")?.toggleAttribute("hidden", row.classList.contains("own"));
    box.scrollTop = row.offsetTop - box.clientHeight / 2;
  };
  slider.querySelector("details").addEventListener("toggle", show);
  input.addEventListener("input", show);
  slider.querySelector(".control").hidden = input.max === "0";
  show();
}
