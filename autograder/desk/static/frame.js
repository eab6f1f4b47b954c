// Loaded by every page: sends the pending operations, and stores the marker's name in a cookie.

import "./banners.js";
import { $ } from "./dom.js";

const COOKIE_SECONDS = 365 * 24 * 3600;

$("#marker")?.addEventListener("input", ({ target }) => {
  const name = encodeURIComponent(target.value);
  const path = document.body.dataset.home;
  document.cookie = `desk-marker=${name}; path=${path}; max-age=${COOKIE_SECONDS}; samesite=lax`;
});

document.addEventListener("click", ({ target }) => {
  target.closest("[data-close]")?.closest("dialog").close();
  // A click on the backdrop is reported as one on the dialog itself.
  if (target.matches("#viewer, #help")) target.close();
});
