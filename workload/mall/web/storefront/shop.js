// The storefront. Whatever people wrote reaches the page only through textContent.
const $ = (id) => document.getElementById(id);
const products = new Map();
const listed = [];
// A line keeps its Idempotency-Key until it leaves the cart, so a second try cannot order it twice.
const orderKeys = new Map();
let nextPage = 0;
let session = { name: "", cart: [], favourites: [], checkIns: { today: false, streak: 0, total: 0 } };

async function call(method, path, body, headers) {
  const response = await fetch(`/api${path}`, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("the mall did not answer");
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `the answer was ${response.status}`), { status: response.status });
}

// Actions run one after another, so that each sees the session that the last one left.
let actions = Promise.resolve();
function act(action) {
  actions = actions.then(() => {
    $("error").textContent = "";
    return action();
  }).catch(async (error) => {
    if (error.status !== 401) throw error;
    await openSession();
    throw new Error("your session had ended, so this is a new one: try again");
  }).catch((error) => {
    $("error").textContent = error.message;
  });
}

function element(tag, text, properties) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function button(id, text, action) {
  return element("button", text, { id, type: "button", onclick: () => act(action) });
}

const money = (cents) => (cents / 100).toLocaleString("en", { style: "currency", currency: "USD" });
const time = (millis) => new Date(millis).toLocaleTimeString();

// Fills a list with one row for each item, led by its product's name, and keeps the keyboard's place.
async function show(list, items, cells) {
  const unknown = [...new Set(items.map((item) => item.productId))].filter((id) => !products.has(id));
  if (unknown.length > 0) {
    for (const product of (await call("GET", `/products?ids=${unknown}`)).items) products.set(product.id, product);
  }
  const focused = document.activeElement.id;
  $(list).replaceChildren(...items.map((item) => {
    const row = element("li", "");
    row.append(element("bdi", products.get(item.productId)?.name ?? item.productId), ...cells(item));
    return row;
  }));
  $(focused)?.focus();
}

async function changeSession(method, path, body) {
  session = await call(method, path, body);
  $("greeting").textContent = session.name ? `Hello, ${session.name}` : "You";
  $("name").defaultValue = session.name;
  $("check-in").disabled = session.checkIns.today;
  $("streak").textContent = `Days in a row: ${session.checkIns.streak}, in all: ${session.checkIns.total}`;
  $("checkout").disabled = session.cart.length === 0;
  await showProducts();
  await show("cart", session.cart, ({ productId, qty }) => [
    element("span", `${qty} × ${money(products.get(productId)?.priceCents)}`),
    button(`remove-${productId}`, "Remove", () => removeFromCart({ productId, qty })),
  ]);
}

function showProducts() {
  return show("products", listed, ({ productId }) => {
    const favourite = session.favourites.includes(productId);
    const star = button(`favourite-${productId}`, "Favourite", () =>
      changeSession(favourite ? "DELETE" : "PUT", `/session/favourites/${productId}`));
    star.ariaPressed = favourite;
    const add = button(`add-${productId}`, "Add to cart", () => {
      const qty = session.cart.find((line) => line.productId === productId)?.qty ?? 0;
      return changeSession("PUT", `/session/cart/${productId}`, { qty: qty + 1 });
    });
    return [element("span", money(products.get(productId).priceCents)), star, add];
  });
}

async function loadProducts() {
  const page = await call("GET", `/products?after=${nextPage}`);
  for (const product of page.items) {
    products.set(product.id, product);
    listed.push({ productId: product.id });
  }
  nextPage = page.next;
  $("more").hidden = !nextPage;
  await showProducts();
}

async function showOrders() {
  await show("orders", (await call("GET", "/orders")).items, (order) => {
    const step = (name, text) =>
      button(`${name}-${order.id}`, text, () => call("POST", `/orders/${order.id}/${name}`).finally(showOrders));
    const summary = element("span", `${order.qty} × ${money(order.priceCents)}, ${order.payBy ? `to be paid by ${time(order.payBy)}` : order.state}`);
    return order.state === "unpaid" ? [summary, step("pay", "Pay"), step("cancel", "Cancel")] : [summary];
  });
}

async function openSession() {
  await changeSession("POST", "/sessions");
  await showOrders();
}

// What is sold out stays in the cart, and the rest is ordered.
async function checkOut() {
  const soldOut = [];
  for (const line of session.cart) {
    const what = JSON.stringify(line);
    if (!orderKeys.has(what)) orderKeys.set(what, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    try {
      await call("POST", "/orders", line, { "Idempotency-Key": orderKeys.get(what) });
    } catch (error) {
      if (error.status !== 409) throw error;
      soldOut.push(products.get(line.productId).name);
      continue;
    }
    await removeFromCart(line);
  }
  if (soldOut.length > 0) throw new Error(`there are not enough units of ${soldOut.join(", ")}`);
}

async function removeFromCart(line) {
  await changeSession("DELETE", `/session/cart/${line.productId}`);
  orderKeys.delete(JSON.stringify(line));
}

async function showFigures() {
  const [top, latest, visitors] = await Promise.all(["/sales/top", "/sales/latest", "/visitors"].map((path) => call("GET", path)));
  $("visitors").textContent = `Visitors today: ${visitors.today}`;
  await show("top", top.items, ({ units }) => [element("span", `${units} sold`)]);
  await show("latest", latest.items.slice(0, 5), ({ qty, paidAt }) => [
    element("span", `${qty} at ${time(paidAt)}`),
  ]);
}

async function keepFiguresFresh() {
  if (!document.hidden) {
    await showFigures().catch((error) => {
      $("visitors").textContent = `No figures: ${error.message}`;
    });
  }
  setTimeout(keepFiguresFresh, 2000);
}

$("more").onclick = () => act(loadProducts);
$("checkout").onclick = () => act(() => checkOut().finally(showOrders));
$("check-in").onclick = () => act(() => changeSession("POST", "/session/check-in"));
$("profile").onsubmit = (event) => {
  event.preventDefault();
  act(() => changeSession("PUT", "/session/profile", { name: $("name").value }));
};
act(async () => {
  await loadProducts();
  keepFiguresFresh();
  await openSession();
});
