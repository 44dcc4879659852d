// Fills EverShop through its services and API handlers: a catalogue, carts, orders and a blog.
// No server is started, and the subscribers that send mail are not loaded.
const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");

const { env } = process;
Object.assign(env, {
  DB_HOST: env.PGHOST,
  DB_PORT: env.PGPORT,
  DB_USER: env.PGUSER,
  DB_PASSWORD: env.PGPASSWORD,
  DB_NAME: env.PGDATABASE,
  DB_SSLMODE: "disable",
  ALLOW_CONFIG_MUTATIONS: "true",
  SUPPRESS_NO_CONFIG_WARNING: "true",
});
// EverShop exits with 0 when a migration fails.
let finished = false;
process.on("exit", () => (process.exitCode = finished ? 0 : 1));

let seed = 24;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const between = (low, high) => low + Math.floor(random() * (high - low + 1));
const chance = (share) => random() < share;
const pick = (items) => items[between(0, items.length - 1)];
const popular = (items) => items[Math.floor(random() ** 2 * items.length)];
const some = (items, most) => [...new Set(Array.from({ length: between(0, most) }, () => pick(items)))];
const WORDS = "amber birch cedar delta ember fern grove heron iris juniper kelp lark moss".split(" ");
const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(" ");
const price = () => between(300, 15000) / 100;
let serial = 0;
const unique = () => `${pick(WORDS)}-${pick(WORDS)}-${++serial}`;
function named() {
  const key = unique();
  return { name: key.replaceAll("-", " "), url_key: key };
}

const DIST = `${env.NODE_PATH}/@evershop/evershop/dist`;
const load = (path) => import(pathToFileURL(`${DIST}/${path}.js`));
let pool, subscribers;
const rows = async (sql, ...values) => (await pool.query(sql, values)).rows;
const all = (table) => rows(`select * from "${table}" order by 1`);

// "catalog/product/createProduct" is in modules/catalog/services/product/createProduct.js.
async function service(path, ...values) {
  const file = await load(`modules/${path.replace("/", "/services/")}`);
  return (file[path.split("/").at(-1)] ?? file.default)(...values);
}

async function api(path, body, params = {}) {
  let answer;
  const response = { status: () => response, json: (value) => (answer = value) };
  await (await load(`modules/${path.replace("/", "/api/")}`)).default({ body, params }, response);
  if (answer.error || answer.success === false) throw new Error(`${path}: ${JSON.stringify(answer)}`);
  return answer.data;
}

// Does the work of EverShop's event process, one event at a time so that the order is fixed.
async function deliverEvents() {
  const storage = new (await load("lib/event/EventStorage")).EventStorage(pool);
  for (let event; ([event] = await storage.claimBatch(1)), event; ) {
    for (const { subscriber } of subscribers.filter((s) => s.event === event.name)) await subscriber(event.data);
    await storage.markDoneAndDelete(event.uuid);
  }
}

async function start() {
  const modules = (await load("bin/lib/loadModules")).getCoreModules();
  const routes = await load("lib/router/loadModuleRoutes");
  for (const module of modules) routes.loadModuleRoutes(module.path);
  for (const module of modules) await (await load("bin/lib/bootstrap/bootstrap")).loadBootstrapScript(module);
  await (await load("bin/lib/bootstrap/migrate")).migrate(modules);
  ({ pool } = await load("lib/postgres/connection"));
  const silent = modules.filter((module) => ["blog", "catalog"].includes(module.name));
  subscribers = await (await load("lib/event/loadSubscribers")).loadSubscribers(silent);
}

const RATES = { DE: 19, FR: 20, NL: 21, CH: 8.1, US: 0 };
const address = (full_name) => ({
  full_name,
  telephone: `555${between(1000000, 9999999)}`,
  address_1: `${between(1, 200)} ${words(1)} street`,
  city: words(1),
  province: words(1),
  postcode: String(between(10000, 99999)),
  country: popular(Object.keys(RATES)),
});

async function settings() {
  for (let n = 0; n < 5; n++) {
    const person = ["--name", words(2), "--email", `staff${n}@example.test`, "--password", unique()];
    execFileSync(process.execPath, [`${DIST}/bin/user/create.js`, ...person]);
  }
  await api("setting/saveSetting/saveSetting", { codPaymentStatus: 1, defaultShippingTaxClassId: "0" });
  const [{ uuid: class_id }] = await all("tax_class");
  const zone = await api("checkout/createShippingZone/createShippingZone", { name: "All", countries: Object.keys(RATES) });
  for (const [index, [country, rate]] of Object.entries(RATES).entries()) {
    const tax = { name: country, country, province: "*", postcode: "*", rate, is_compound: false, priority: index + 1 };
    await api("tax/createTaxRate/createTaxRate", tax, { class_id });
  }
  for (const [name, cost] of [["Standard", 4.9], ["Express", 12.5], ["Courier", 19]]) {
    const method = await api("checkout/createCoreShippingMethod/createCoreShippingMethod", { name });
    await service("checkout/shipping/core/createCoreShippingRate", { method_id: method.insertId, zone_id: zone.insertId, cost });
  }
  const { createPackage } = await load("modules/checkout/services/package/packageManager");
  await createPackage({ name: "Envelope", length: 25, width: 18, height: 0, weight: 0.02 });
  await createPackage({ name: "Crate", length: 60, width: 40, height: 40, weight: 0.9 });
  for (let n = 0; n < 32; n++) {
    await service("promotion/coupon/createCoupon", {
      coupon: `${words(1)}${n}`.toUpperCase(),
      status: 1,
      description: words(4),
      discount_amount: pick([5, 10, 15, 20]),
      discount_type: `${pick(["percentage", "fixed"])}_discount_to_entire_order`,
      condition: {},
      user_condition: {},
    }, {});
  }
}

async function catalogue() {
  for (const code of ["material", "fit", "season", "pattern", "care", "brand"]) {
    await service("catalog/attribute/createProductAttribute", {
      attribute_code: code,
      attribute_name: code.toUpperCase(),
      type: code === "care" ? "multiselect" : "select",
      is_required: 0,
      display_on_frontend: 1,
      groups: [1],
      options: Array.from({ length: between(4, 8) }, () => ({ option_text: unique() })),
    }, {});
  }
  for (let n = 0; n < 30; n++) {
    const parent_id = chance(0.8) ? popular(await all("category")).category_id : null;
    await service("catalog/category/createCategory", { ...named(), status: 1, parent_id }, {});
  }
  await deliverEvents();
  const [categories, attributes, options, packages] = await Promise.all(
    ["category", "attribute", "attribute_option", "package"].map(all),
  );
  function choose({ attribute_id, attribute_code, type }) {
    const value = String(pick(options.filter((o) => o.attribute_id === attribute_id)).attribute_option_id);
    return { attribute_code, value: type === "multiselect" ? [value] : value };
  }
  for (let n = 0; n < 100; n++) {
    const digital = chance(0.1);
    const family = {
      category_id: chance(0.9) ? popular(categories).category_id : null,
      tax_class: chance(0.85) ? 1 : null,
      no_shipping_required: digital,
      package_id: popular(packages).package_id,
    };
    const variants = { attribute_codes: ["color", "size"], attribute_group_id: 1 };
    const group = !digital && chance(0.45) && (await api("catalog/createVariantGroup/[bodyParser]saveGroup", variants));
    for (let left = group ? between(2, 4) : 1; left; left--) {
      const product = await service("catalog/product/createProduct", {
        ...named(),
        ...family,
        sku: unique().toUpperCase(),
        status: chance(0.9) ? 1 : 0,
        visibility: chance(group ? 0.5 : 0.95) ? 1 : 0,
        group_id: 1,
        price: price(),
        weight: between(5, 400) / 100,
        qty: between(500, 900),
        manage_stock: chance(0.8) ? 1 : 0,
        stock_availability: 1,
        images: some([1, 2, 3], 3).map(() => `/assets/${unique()}.jpg`),
        attributes: [...attributes.slice(0, 2), ...some(attributes.slice(2), 3)].map(choose),
      }, {});
      if (group) await api("catalog/addVariantItem/[bodyParser]addItem", { product_id: product.uuid }, { id: group.uuid });
    }
  }
  const products = await all("product");
  for (let n = 0; n < 6; n++) {
    const { uuid } = await service("catalog/collection/createCollection", { name: words(2), code: `collection${n}` }, {});
    for (const product of some(products, 12)) {
      await api("catalog/addProductToCollection/addProducts", { product_id: product.uuid }, { collection_id: uuid });
    }
  }
  await deliverEvents();
}

async function editCatalogue() {
  const categories = await all("category");
  for (const { uuid } of (await all("product")).filter(() => chance(0.45))) {
    const change = pick([
      () => ({ price: price() }),
      () => ({ sku: unique().toUpperCase(), weight: between(5, 400) / 100 }),
      () => ({ visibility: pick([0, 1]) }),
      () => ({ category_id: pick(categories).category_id }),
      named,
    ])();
    const [{ category_id, tax_class }] = await rows("select * from product where uuid = $1", uuid);
    await service("catalog/product/updateProduct", uuid, { category_id, tax_class, ...change }, {});
    await deliverEvents();
  }
  const { uuid, parent_id } = pick(categories);
  await service("catalog/category/updateCategory", uuid, { ...named(), parent_id }, {});
  const attribute = pick(await all("attribute"));
  const options = (await all("attribute_option"))
    .filter((o) => o.attribute_id === attribute.attribute_id)
    .map((o) => ({ option_id: o.attribute_option_id, option_text: chance(0.5) ? unique() : o.option_text }));
  await service("catalog/attribute/updateProductAttribute", attribute.uuid, { groups: [1], options }, {});
  await deliverEvents();
}

async function register() {
  for (let n = 0; n < 70; n++) {
    const person = { email: `${unique()}@example.test`, full_name: words(2), password: `${unique()}A` };
    const { uuid } = await service("customer/customer/createCustomer", person, {});
    if (chance(0.6)) await service("customer/customer/address/createCustomerAddress", uuid, address(person.full_name), {});
  }
}

// A visit ends with an order or with an abandoned cart. Each step loads the cart, as a request does.
async function shop() {
  const products = (await all("product")).filter((product) => product.status);
  const customer = chance(0.75) ? popular(await all("customer")) : undefined;
  const fresh = await service("checkout/createNewCart", unique(), customer);
  for (let left = popular([1, 2, 3, 4, 5]); left; left--) {
    await fresh.addItem(popular(products).product_id, popular([1, 2, 3, 4]), {});
  }
  const [{ uuid }] = await rows("select uuid from cart where cart_id = $1", await service("checkout/saveCart", fresh));
  async function step(change) {
    const cart = await service("checkout/getCartByUUID", uuid);
    await change(cart);
    await service("checkout/saveCart", cart);
  }
  if (chance(0.25)) await step((cart) => cart.updateItemQty(pick(cart.getItems()).getId(), 1, "increase", {}));
  if (fresh.getItems().length > 1 && chance(0.2)) await step((cart) => cart.removeItem(pick(cart.getItems()).getId(), {}));
  if (chance(0.4)) await step(async (cart) => cart.setData("coupon", popular(await all("coupon")).coupon));
  if (chance(0.15)) return;
  const buyer = { email: customer?.email ?? `${unique()}@example.test`, fullName: customer?.full_name ?? words(2) };
  const home = address(buyer.fullName);
  if (!fresh.getData("no_shipping_required")) await service("checkout/addShippingAddress", uuid, home);
  await service("checkout/addBillingAddress", uuid, chance(0.8) ? home : address(buyer.fullName));
  await step(async (cart) => {
    if (cart.getData("no_shipping_required")) return;
    const method_code = popular(await all("core_shipping_method")).uuid;
    await service("checkout/setShippingMethod", cart, { provider_code: "core", method_code });
  });
  if (chance(0.1) || !(await service("checkout/getCartByUUID", uuid)).getData("grand_total")) return;
  await fulfil(await service("checkout/checkout", uuid, { customer: buyer, paymentMethod: "cod" }));
}

async function fulfil({ uuid, order_id, grand_total }) {
  const items = await rows(
    "select order_item_id, qty from order_item where order_item_order_id = $1 and not no_shipping_required order by product_id",
    order_id,
  );
  if (items.length && chance(0.1)) return service("oms/cancelOrder", uuid, words(3));
  for (const parcel of chance(0.3) ? items.map((item) => [item]) : [items]) {
    if (!parcel.length || chance(0.2)) continue;
    const { shipment } = await service("oms/createShipment", uuid, { items: parcel, carrier: "custom", tracking_number: unique() });
    if (chance(0.75)) await service("oms/updateShipmentStatus", shipment.uuid, chance(0.9) ? "delivered" : "canceled");
  }
  if (chance(0.35)) return;
  // The API's handler for a cash payment leaks a connection each time, so its steps are taken here.
  await service("oms/updatePaymentStatus", order_id, "paid");
  await service("oms/addPaymentTransaction", pool, order_id, grand_total, unique(), "offline", "capture");
}

function article() {
  const blocks = Array.from({ length: between(1, 14) }, () =>
    chance(0.2) ? { type: "image", data: { file: { url: `/assets/${unique()}.jpg` } } } : { type: "paragraph", data: { text: words(between(20, 180)) } },
  );
  return [{ id: unique(), size: 1, columns: [{ id: unique(), size: 1, data: { blocks } }] }];
}

async function blog() {
  for (let n = 0; n < 5; n++) {
    await service("blog/category/createBlogCategory", { ...named(), status: 1, comment_policy: n % 2 ? "moderated" : "open" }, {});
  }
  for (let n = 0; n < 12; n++) await service("blog/tag/createBlogTag", named(), {});
  const [categories, tags, staff, customers] = await Promise.all(["blog_category", "blog_tag", "admin_user", "customer"].map(all));
  for (let n = 0; n < 70; n++) {
    await service("blog/post/createBlogPost", {
      ...named(),
      status: chance(0.9) ? 1 : 0,
      category_id: popular(categories).blog_category_id,
      author_id: popular(staff).admin_user_id,
      description: article(),
      tags: some(tags, 3).map((tag) => tag.blog_tag_id),
    }, {});
  }
  const posts = (await all("blog_post")).filter((post) => post.status);
  for (let n = 0; n < 350; n++) {
    const post_id = popular(posts).blog_post_id;
    const earlier = await rows("select * from blog_comment where post_id = $1 and status = 'approved' order by 1", post_id);
    const customer = chance(0.6) ? popular(customers) : undefined;
    const { uuid, status } = await service("blog/comment/submitBlogComment", {
      post_id,
      parent_id: chance(0.3) ? pick(earlier)?.blog_comment_id : null,
      customer_id: customer?.customer_id,
      name: customer?.full_name ?? words(2),
      email: customer?.email ?? `${unique()}@example.test`,
      comment: words(between(3, 30)),
    });
    if (chance(status === "pending" ? 0.7 : 0.05)) await service("blog/comment/moderateBlogComment", uuid, chance(0.8) ? "approved" : "spam");
  }
  const comments = (await all("blog_comment")).filter((comment) => comment.status === "approved");
  const visitors = Array.from({ length: 90 }, unique);
  for (let n = 0; n < 450; n++) {
    const reaction = popular(["like", "love", "clap", "insightful"]);
    await service("blog/reaction/reactToBlogPost", popular(posts).blog_post_id, reaction, popular(visitors));
    await service("blog/reaction/likeBlogComment", popular(comments).blog_comment_id, popular(visitors));
  }
  await deliverEvents();
  for (const { uuid } of comments.filter(() => chance(0.04))) await service("blog/comment/deleteBlogComment", uuid);
  for (const { uuid } of posts) {
    if (chance(0.2)) await service("blog/post/updateBlogPost", uuid, { ...named(), description: article() }, {});
    else if (chance(0.05)) await service("blog/post/deleteBlogPost", uuid, {});
  }
}

async function main() {
  await start();
  await settings();
  await catalogue();
  await register();
  for (let season = 0; season < 2; season++) {
    for (let n = 0; n < 100; n++) await shop();
    await editCatalogue();
  }
  await blog();
  for (const { uuid } of await all("customer")) {
    if (chance(0.15)) await service("customer/customer/updateCustomer", uuid, { email: `${unique()}@example.test`, full_name: words(2) }, {});
    else if (chance(0.04)) await service("customer/customer/deleteCustomer", uuid, {});
  }
  // Deleting a product that is in a cart would leave the cart's totals wrong until its next visit.
  const unsold = "select uuid from product where variant_group_id is null and product_id not in (select product_id from cart_item)";
  for (const { uuid } of await rows(`${unsold} order by product_id limit 4`)) await service("catalog/product/deleteProduct", uuid, {});
  await (await load("modules/catalog/services/recommendation/recomputeStats")).recomputeRecommendationStats();
  await deliverEvents();
  finished = true;
}

main().catch(console.error).finally(() => process.exit());
