"use strict";

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = getComputedStyle(root).getPropertyValue("--scheme").trim() === "dark";
  root.dataset.theme = isDark ? "light" : "dark";
});

// The style sheet places each box relative to the graph's --from and --span.
for (const graph of document.querySelectorAll(".flame")) {
  graph.addEventListener("click", (event) => {
    const box = event.target.closest("button");
    if (box) {
      graph.style.setProperty("--from", box.style.getPropertyValue("--left"));
      graph.style.setProperty("--span", box.style.getPropertyValue("--width"));
    }
  });
}
