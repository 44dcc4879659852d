// Fills Storecraft through its API: 90 days of catalog changes, discounts, customers and orders.
// No server listens and no mailer is set. Payments go to Storecraft's own in-memory gateway.
const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");

const generator = (seed) => () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const random = generator(53);
const between = (low, high) => low + Math.floor(random() * (high - low + 1));
const chance = (share) => random() < share;
const pick = (items) => items[between(0, items.length - 1)];
const popular = (items) => items[Math.floor(random() ** 2 * items.length)];
const some = (items, least, most, choose = pick) => [
  ...new Set(Array.from({ length: between(least, most) }, () => choose(items))),
];
const drop = (items, item) => items.splice(items.indexOf(item), 1);
const WORDS = "amber birch cedar delta ember fern grove heron iris juniper kelp lark".split(" ");
const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(" ");
const title = (count) => words(count).replace(/\b\w/g, (letter) => letter.toUpperCase());
let serial = 0;

// Storecraft makes its ids from the clock, the process id and a counter with a random start.
Math.random = generator(59);
Object.defineProperty(process, "pid", { value: 4000 });
const MINUTE = 60e3;
const DAY = 1440 * MINUTE;
const DAYS = 90;
const START = Date.parse("2025-02-03T08:00:00Z");
let now = START;
globalThis.Date = new Proxy(Date, {
  construct: (real, values, target) =>
    Reflect.construct(real, values.length ? values : [now], target),
  get: (real, name) => (name === "now" ? () => now : real[name]),
});
const pause = () => (now += between(MINUTE / 2, 12 * MINUTE));

const TAGS = {
  color: ["red", "green", "blue", "black", "white"],
  material: ["wool", "cotton", "linen", "steel"],
  season: ["spring", "summer", "autumn", "winter"],
  audience: ["retail", "trade", "press"],
};
const tagsOf = (...names) => names.flatMap((name) => TAGS[name].map((tag) => `${name}_${tag}`));
const PRODUCT_TAGS = tagsOf("color", "material", "season");
const SIZES = ["Small", "Medium", "Large", "Extra large"];
const ADMIN = "admin@shop.example";
const PASSWORD = "not-a-secret";

let app, api, enums;
const confirmations = new Map();
const ids = {
  collections: [],
  customers: [],
  discounts: [],
  orders: [],
  posts: [],
  products: [],
  shipping_methods: [],
  storefronts: [],
};

const load = (file) => import(pathToFileURL(path.resolve("node_modules/@storecraft", file)));

async function start() {
  const { App } = await load("core/index.js");
  const { NodePlatform } = await load("core/platform/node/index.js");
  const { NodeLocalStorage } = await load("core/storage/node/index.js");
  const { DummyPayments } = await load("core/payments/dummy/index.js");
  const { UniformTaxes } = await load("core/tax/public.js");
  const { Postgres } = await load("database-postgres/index.js");
  const { migrateToLatest } = await load("database-postgres/migrate.js");
  enums = await load("core/api/types.api.enums.js");
  const { PGHOST: host, PGPORT: port, PGUSER: user, PGPASSWORD: password } = process.env;
  const connection = { host, port: Number(port), user, password, database: process.env.PGDATABASE };
  fs.rmSync("storage", { recursive: true, force: true });
  app = new App({
    auth_admins_emails: [ADMIN],
    auth_secret_access_token: "access",
    auth_secret_refresh_token: "refresh",
    auth_secret_confirm_email_token: "confirm",
    auth_secret_forgot_password_token: "forgot",
    checkout_reserve_stock_on: "checkout_complete",
  })
    .withPlatform(new NodePlatform({ scrypt_options: { N: 256 } }))
    .withDatabase(new Postgres({ pool_config: connection }))
    .withStorage(new NodeLocalStorage(path.resolve("storage")))
    .withTaxes(new UniformTaxes(8))
    .withPaymentGateways({
      card: new DummyPayments({ intent_on_checkout: "AUTHORIZE" }),
      wallet: new DummyPayments({ intent_on_checkout: "CAPTURE" }),
    })
    .on("auth/confirm-email-token-generated", ({ payload }) => {
      confirmations.set(payload.auth_user.email, payload.token);
    })
    .init();
  api = app.api;
  await migrateToLatest(app._.db, false);
}

const read = (kind, id) => api[kind].get(id);
const readAll = (kind, chosen) => Promise.all(chosen.map((id) => read(kind, id)));
const readSome = (kind, least, most) => readAll(kind, some(ids[kind], least, most));

async function create(kind, item) {
  pause();
  const id = await api[kind].upsert(item);
  ids[kind].push(id);
  return id;
}

// As in the dashboard, an edit saves the whole document again.
async function edit(kind, id, change) {
  pause();
  const item = await read(kind, id);
  await api[kind].upsert({ ...item, ...(await change(item)) });
}

async function remove(kind, id) {
  pause();
  if (!(await api[kind].remove(id))) throw new Error(`could not remove ${id}`);
  drop(ids[kind], id);
}

function pictures(least, most) {
  return Array.from({ length: between(least, most) }, () => {
    const name = `${pick(["IMG_", "photo-", `${title(1)}%20`])}${++serial}`;
    const file = `${name}.${pick(["jpg", "jpg", "png", "webp"])}`;
    return `https://media.shop.example/${pick(["studio", "uploads"])}/${file}${pick(["", "?v=2"])}`;
  });
}

// A handle is made from the title unless one is typed.
function named(prefix, count = 2) {
  const name = { title: `${title(count)} ${++serial}`, description: words(between(3, 12)) };
  return chance(0.25) ? { ...name, handle: `${prefix}-${serial}` } : name;
}

const price = () => between(4, 140) + pick([0, 0.5, 0.95, 0.99]);
const renamed = () => ({ title: `${title(2)} ${++serial}` });

function addCollection() {
  const tags = some(tagsOf("season"), 0, 2);
  return create("collections", { ...named("range", 1), media: pictures(0, 1), tags });
}

function addPost() {
  const content = { text: words(40), media: pictures(0, 2), tags: some(PRODUCT_TAGS, 0, 2) };
  return create("posts", { ...named("news", 3), ...content, active: chance(0.85) });
}

function addShipping() {
  return create("shipping_methods", { ...named("ship", 1), price: pick([0, 4.5, 7, 12, 19.9]) });
}

async function addProduct() {
  const cost = price();
  const values = SIZES.map((value, index) => ({ id: `value-${index}`, value }));
  const option = { id: `option-${++serial}`, name: "Size", values };
  const sized = chance(0.3);
  const id = await create("products", {
    ...named("item"),
    active: chance(0.94),
    price: cost,
    compare_at_price: chance(0.25) ? Math.ceil(cost) + between(2, 30) : undefined,
    qty: between(5, 90),
    isbn: chance(0.2) ? `979${between(1e9, 2e9)}` : undefined,
    media: pictures(0, 3),
    tags: some(PRODUCT_TAGS, 0, 4),
    collections: await readSome("collections", 0, 3),
    related_products: ids.products.length ? await readSome("products", 0, 2) : [],
    variants_options: sized ? [option] : undefined,
  });
  if (!sized) return;
  const parent = await read("products", id);
  for (const size of some(values, 2, 5)) {
    await create("products", {
      title: `${parent.title} ${size.value}`,
      active: true,
      price: cost + pick([0, 0, 2, 5]),
      qty: between(3, 50),
      media: chance(0.15) ? parent.media : pictures(0, 1),
      tags: some(PRODUCT_TAGS, 0, 2),
      parent_id: parent.id,
      parent_handle: parent.handle,
      variant_hint: [{ option_id: option.id, value_id: size.id }],
    });
  }
}

function editProduct() {
  const changes = [
    renamed,
    () => ({ price: price() }),
    (product) => ({ active: !product.active }),
    (product) => ({ media: [...(product.media ?? []).slice(1), ...pictures(1, 2)] }),
    () => ({ tags: some(PRODUCT_TAGS, 1, 4) }),
    async () => ({ collections: await readSome("collections", 1, 3) }),
    async (product) => ({
      related_products: (await readSome("products", 1, 4)).filter(({ id }) => id !== product.id),
    }),
  ];
  return edit("products", pick(ids.products), pick(changes));
}

async function removeProduct() {
  const product = await read("products", pick(ids.products));
  await remove("products", product.id);
  for (const variant of product.variants ?? []) drop(ids.products, variant.id);
}

const restock = () => api.products.changeStockOfBy([popular(ids.products)], [between(10, 60)]);

async function productFilter() {
  const links = async (kind, least, most) =>
    (await readSome(kind, least, most)).map(({ id, handle }) => ({ id, handle }));
  const from = between(1, 12) * 10;
  return pick([
    { op: "p-in-collections", value: await links("collections", 1, 2) },
    { op: "p-in-products", value: await links("products", 3, 9) },
    { op: "p-in-tags", value: some(PRODUCT_TAGS, 1, 2) },
    { op: "p-in-price-range", value: { from, to: from + 14.25 } },
  ]);
}

async function addDiscount() {
  const type = pick(["regular", "regular", "bulk", "buy_x_get_y", "bundle", "order"]);
  const extra = { percent: pick([5, 10, 15, 25]), fixed: 0 };
  let filters = [await productFilter()];
  if (type === "bulk") Object.assign(extra, { qty: between(2, 3), recursive: chance(0.5) });
  if (type === "bundle") filters.push(await productFilter());
  if (type === "order") {
    filters = [{ op: "o-subtotal-in-range", value: { from: between(60, 400) } }];
  }
  if (type === "buy_x_get_y") {
    Object.assign(extra, { qty_x: between(1, 2), qty_y: 1, filters_y: [await productFilter()] });
  }
  await create("discounts", {
    ...named("offer", 1),
    active: chance(0.9),
    priority: between(0, 5),
    media: pictures(0, 1),
    tags: some(tagsOf("season"), 0, 1),
    application: enums.DiscountApplicationEnum[chance(0.6) ? "Auto" : "Manual"],
    info: { details: { type, extra }, filters },
  });
}

function editDiscount() {
  const changes = [
    renamed,
    () => ({ active: false }),
    (discount) => ({ active: !discount.active }),
    () => ({ application: pick(Object.values(enums.DiscountApplicationEnum)) }),
  ];
  return edit("discounts", pick(ids.discounts), pick(changes));
}

async function display() {
  return {
    collections: await readSome("collections", 2, 7),
    products: await readSome("products", 6, 18),
    discounts: await readSome("discounts", 1, 4),
    posts: await readSome("posts", 1, 5),
    shipping_methods: await readSome("shipping_methods", 1, 4),
  };
}

async function addStorefront() {
  const shown = await display();
  await create("storefronts", { ...named("front", 1), media: pictures(0, 2), ...shown });
}

const address = () => ({
  street1: `${between(1, 200)} Street ${between(1, 40)}`,
  city: `Town ${between(1, 12)}`,
  zip_code: `${between(10000, 99999)}`,
});

function person(label) {
  const email = `${label.toLowerCase()}${++serial}@${pick(["mail", "post", "work"])}.example`;
  return { email, firstname: label, lastname: `No. ${serial}` };
}

// Most customers sign up. The staff enter the others, who have no login.
async function addCustomer() {
  const who = person("Customer");
  if (chance(0.2)) {
    const tags = some(tagsOf("audience"), 0, 1);
    return create("customers", { ...who, address: address(), tags });
  }
  pause();
  await api.auth.signup({ ...who, password: PASSWORD });
  ids.customers.push((await api.customers.getByEmail(who.email)).id);
  pause();
  if (chance(0.7)) await api.auth.confirm_email(confirmations.get(who.email));
}

function editCustomer() {
  const changes = [
    () => ({ address: address() }),
    () => ({ tags: some(tagsOf("audience"), 1, 2) }),
    () => ({ firstname: pick(["Buyer", "Client"]), lastname: `No. ${++serial}` }),
  ];
  return edit("customers", pick(ids.customers), pick(changes));
}

async function buy() {
  const customer = chance(0.75) ? await read("customers", popular(ids.customers)) : person("Guest");
  const { id: customer_id, email, firstname, lastname } = customer;
  const offers = chance(0.35) ? await readSome("discounts", 1, 3) : [];
  const coupons = offers.filter((offer) => offer.application.name2 === "manual");
  const products = some(ids.products, 1, 4, popular);
  pause();
  const order = await api.checkout.create_checkout(
    {
      contact: { customer_id, email, firstname, lastname },
      address: customer.address ?? address(),
      line_items: products.map((id) => ({ id, qty: pick([1, 1, 1, 2, 2, 3]) })),
      shipping_method: { id: popular(ids.shipping_methods) },
      coupons: coupons.map(({ id, handle }) => ({ id, handle })),
      notes: chance(0.15) ? words(5) : undefined,
    },
    pick(["card", "card", "wallet"]),
  );
  if (!order.id) return; // something in the cart is sold out or withdrawn
  pause();
  if (chance(0.85)) await api.checkout.complete_checkout(order.id);
  ids.orders.push(order.id);
}

// Takes an open order one step further. A few are forgotten.
async function handleOrder(id) {
  const { status, line_items: lines } = await read("orders", id);
  const { CheckoutStatusEnum: checkouts, FulfillOptionsEnum: steps } = enums;
  const { PaymentOptionsEnum: payments } = enums;
  const set = (change) => edit("orders", id, () => ({ status: { ...status, ...change } }));
  const step = status.fulfillment.name2;
  const held = status.payment.name2 === "authorized";
  if (step === "draft" && chance(0.2)) return remove("orders", id);
  if (chance(0.04)) return drop(ids.orders, id);
  if (step === "draft") {
    if (chance(0.4)) await set({ checkout: checkouts.failed, payment: payments.failed });
  } else if (chance(0.07)) {
    await api.payments.invoke_action(id, held ? "void" : "refund");
    await api.products.changeStockOfBy(
      lines.map((line) => line.id),
      lines.map((line) => line.qty),
    );
    await set({ fulfillment: steps.cancelled, payment: payments[held ? "voided" : "refunded"] });
  } else if (step === "processing") {
    if (held) await api.payments.invoke_action(id, "capture");
    if (chance(0.15)) await edit("orders", id, () => ({ tags: some(tagsOf("audience"), 1, 1) }));
    return set({ fulfillment: steps.shipped, payment: payments.captured });
  } else {
    await set({ fulfillment: steps.fulfilled });
  }
  drop(ids.orders, id);
}

async function removePicture() {
  const images = await api.images.list({ limit: 40 });
  await api.images.remove(pick(images).id);
}

async function repeat(count, action) {
  for (let done = 0; done < count; done++) await action();
}

async function openShop() {
  await api.auth.signup({ ...person("Staff"), email: ADMIN, password: PASSWORD });
  await repeat(2, api.auth.create_api_key);
  for (const [handle, values] of Object.entries(TAGS)) await api.tags.upsert({ handle, values });
  await repeat(14, addCollection);
  await repeat(7, addShipping);
  await repeat(8, addPost);
  await repeat(90, addProduct);
  await repeat(10, addDiscount);
  await repeat(6, addStorefront);
  await repeat(30, addCustomer);
}

// What happens, and how often in a day.
const EVENTS = [
  [5, buy],
  [1.6, addCustomer],
  [0.8, editCustomer],
  [0.08, () => remove("customers", pick(ids.customers))],
  [0.8, addProduct],
  [1.6, editProduct],
  [1.5, restock],
  [0.12, removeProduct],
  [0.08, removePicture],
  [0.3, addDiscount],
  [0.35, editDiscount],
  [0.05, () => remove("discounts", pick(ids.discounts))],
  [0.1, addCollection],
  [0.08, () => edit("collections", pick(ids.collections), renamed)],
  [0.06, () => api.collections.export_collection(pick(ids.collections))],
  [0.02, () => remove("collections", pick(ids.collections))],
  [0.3, addPost],
  [0.1, () => edit("posts", pick(ids.posts), renamed)],
  [0.03, () => remove("posts", pick(ids.posts))],
  [0.03, () => edit("shipping_methods", pick(ids.shipping_methods), renamed)],
  [0.03, () => edit("shipping_methods", pick(ids.shipping_methods), () => ({ price: price() }))],
  [0.04, addStorefront],
  [0.1, () => edit("storefronts", pick(ids.storefronts), display)],
  [0.03, () => edit("storefronts", pick(ids.storefronts), renamed)],
  [0.03, () => api.storefronts.export_storefront(pick(ids.storefronts))],
];

async function main() {
  await start();
  await openShop();
  for (let day = 2; day < DAYS; day++) {
    now = Math.max(now, START + day * DAY);
    for (const id of [...ids.orders]) if (chance(0.35)) await handleOrder(id);
    for (const [rate, action] of EVENTS) {
      await repeat(Math.floor(rate) + (chance(rate % 1) ? 1 : 0), action);
    }
  }
  await app._.db.disconnect();
}

main().catch((error) => {
  console.error(error.message, error.stack);
  process.exit(1);
});
