// Fills Spool-Cart through its services: 50 days of catalog changes, carts, orders, payments,
// shipments and subscriptions. No server listens, no job is scheduled and no mail is sent.
const generator = (seed) => () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const random = generator(71);
const between = (low, high) => low + Math.floor(random() * (high - low + 1));
const chance = (share) => random() < share;
const pick = (items) => items[between(0, items.length - 1)];
const popular = (items) => items[Math.floor(random() ** 1.6 * items.length)];
const some = (items, least, most, choose = pick) => [
  ...new Set(Array.from({ length: between(least, most) }, () => choose(items))),
];
const WORDS = "alder brook clove dune elm flint gorse hazel ivy larch moss oak reed".split(" ");
const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(" ");
const title = (count) => words(count).replace(/\b\w/g, (letter) => letter.toUpperCase());
const prose = () => `${title(1)} ${words(3)} **${words(1)}** ${words(between(2, 9))}.`;
let serial = 0;

const MINUTE = 60e3;
const DAY = 1440 * MINUTE;
const DAYS = 50;
const START = Date.parse("2025-01-13T08:00:00Z");
let now = START;
globalThis.Date = new Proxy(Date, {
  construct: (real, values, target) =>
    Reflect.construct(real, values.length ? values : [now], target),
  get: (real, name) => (name === "now" ? () => now : real[name]),
});
const pause = () => (now += between(30, 600) * 1000);

// Sharp is not built. It only resizes pictures, and this shop has none.
require.cache[require.resolve("sharp")] = { loaded: true, exports: {} };

const { PaymentDefault } = require("@fabrix/spool-generics/dist/defaults");

// The stock gateway answers from memory and accepts everything. This one declines some payments.
class Gateway extends PaymentDefault {
  async answer(kind, transaction) {
    const declined = chance(transaction.total_retry_attempts ? 0.55 : 0.15);
    transaction.kind = kind;
    transaction.status = declined ? "failure" : "success";
    transaction.error_code = declined ? "card_declined" : null;
    transaction.authorization = declined ? null : `auth_${between(1e6, 1e7)}`;
    return transaction;
  }

  async authorize(transaction) {
    return this.answer("authorize", transaction);
  }

  async sale(transaction) {
    return this.answer("sale", transaction);
  }

  async updateCustomer({ email, foreign_id }) {
    return { email, foreign_id };
  }
}

const STATES = ["CA", "CA", "CA", "NY", "NY", "TX", "WA", "OH", "FL", "IL"];
const address = (province_code = pick(STATES)) => ({
  address_1: `${between(1, 990)} ${title(1)} Street`,
  ...(chance(0.25) && { address_2: `Unit ${between(1, 40)}` }),
  city: `${title(1)}ville`,
  province_code,
  country_code: "US",
  postal_code: String(between(10000, 99999)),
});
const GATEWAY = "payment_processor";
const SIZES = ["Small", "Medium", "Large", "Family"];
const TAGS = ["new", "gift", "organic", "local", "wholesale", "priority", "seasonal"];

let app, services, models, admin;
const ids = { shops: [], collections: [], products: [], customers: [], discounts: [] };

async function start() {
  const spool = (name, kind) => require(`@fabrix/spool-${name}`)[`${kind}Spool`];
  const { FabrixApp } = require("@fabrix/fabrix");
  const { PGHOST: host, PGPORT: port, PGUSER: username, PGPASSWORD: password } = process.env;
  const database = process.env.PGDATABASE;
  const connection = { dialect: "postgres", host, port, username, password, database };
  app = new FabrixApp({
    pkg: { name: "shop" },
    api: {},
    config: {
      main: {
        spools: [
          spool("router", "Router"),
          spool("sequelize", "Sequelize"),
          spool("generics", "Generics"),
          spool("email", "Email"),
          spool("passport", "Passport"),
          spool("permissions", "Permissions"),
          spool("events", "Events"), // after permissions, whose Event model it must replace
          spool("notifications", "Notifications"),
          spool("cart-countries", "CartCountries"),
          spool("cart", "Cart"),
        ],
      },
      stores: {
        shop: { orm: "sequelize", logging: false, migrate: "alter", ...connection },
      },
      models: { defaultStore: "shop" },
      crons: { enabled: false },
      log: { level: "error" },
      notifications: { from: { name: "Shop", email: "shop@shop.example" } },
      web: {
        middlewares: { order: ["passportInit", "passportSession", "cartInit", "cartSession"] },
      },
      passport: { strategies: { local: { strategy: require("passport-local").Strategy } } },
      permissions: {
        defaultRole: "public",
        defaultRegisteredRole: "registered",
        fixtures: {
          roles: ["admin", "registered", "public"].map((name) => ({ name, public_name: name })),
          resources: [],
          permissions: [],
        },
      },
      generics: {
        [GATEWAY]: { adapter: Gateway, config: {} },
        email_provider: {
          adapter: require("@fabrix/spool-generics/dist/defaults").EmailDefault,
          config: { protocol: "https", host: "shop.example" },
        },
      },
      cart: {
        nexus: {
          name: "West Store",
          email: "west@shop.example",
          host: "shop.example",
          address: { ...address("CA"), province: "California", country: "United States" },
        },
      },
    },
  });
  await app.start();
  ({ services, models } = app);
  admin = await models.User.findOne({ where: { username: "admin" } });
  ids.shops.push((await models.Shop.findOne()).id);
  for (const [name, state] of [["East Store", "NY"], ["South Store", "TX"]]) {
    const shop = await services.ShopService.create(
      { name, host: "shop.example", address: address(state) },
      { include: [{ model: models.Address.instance, as: "address" }] },
    );
    ids.shops.push(shop.id);
  }
}

const any = async (model, where) => pick(await model.findAll({ where, order: ["id"] }));
const variantsOf = (product_id) =>
  models.ProductVariant.findAll({ where: { product_id }, order: ["position"] });
const price = () => between(4, 120) * 100 - pick([0, 1, 5, 50]);

async function addCollection() {
  const collection = await services.CollectionService.create({
    title: `${title(2)} ${++serial}`,
    ...(chance(0.8) && { body: prose() }),
    ...(chance(0.6) && { excerpt: prose() }),
  });
  ids.collections.push(collection.id);
}

function variant(size) {
  const option = chance(0.3) ? { size, scent: words(1) } : { size };
  return { sku: `SKU-${++serial}`, title: size, option, price: price(), weight: between(50, 2500) };
}

async function addProduct() {
  const name = `${title(2)} ${++serial}`;
  const type = pick(["Pantry", "Pantry", "Kitchen", "Garden", "Download", "Club"]);
  const product = await services.ProductService.addProduct({
    handle: name.toLowerCase().replaceAll(" ", "-"),
    title: name,
    body: prose(),
    type,
    sku: `SKU-${serial}`,
    price: price(),
    weight: type === "Download" ? 0 : between(50, 2500),
    weight_unit: "g",
    published: true,
    inventory_policy: "continue",
    requires_shipping: type === "Club" ? chance(0.7) : type !== "Download",
    requires_taxes: !["Pantry", "Club"].includes(type) || chance(0.4),
    fulfillment_service: { Garden: "nursery", Kitchen: "warehouse" }[type] ?? "manual",
    ...(type === "Club" && {
      requires_subscription: true,
      ...pick([
        { subscription_unit: "w", subscription_interval: between(2, 4) },
        { subscription_unit: "m", subscription_interval: between(1, 2) },
      ]),
    }),
    variants: ["Download", "Club"].includes(type) ? [] : some(SIZES, 0, 4).map(variant),
    tags: some(TAGS, 0, 3),
    vendors: [`Supplier ${between(1, 12)}`],
  });
  for (const id of some(ids.collections, 0, 2)) {
    await services.ProductService.addCollection(product.id, id);
  }
  ids.products.push(product.id);
}

async function editProduct() {
  const { ProductService } = services;
  const product = await models.Product.findById(pick(ids.products));
  const { id, type } = product;
  const variants = await variantsOf(id);
  const last = variants.at(-1);
  const roll = random();
  if (roll < 0.3) {
    await ProductService.updateProduct({ id, price: price(), available: true });
  } else if (roll < 0.45) {
    await ProductService.updateProduct({ id, title: `${title(2)} ${++serial}`, available: true });
  } else if (roll < 0.6) {
    await ProductService.updateProduct({ id, body: prose(), available: true });
  } else if (roll < 0.8) {
    if (["Download", "Club"].includes(type)) return;
    const { fulfillment_service, requires_taxes, inventory_policy, position } = last;
    const more = { fulfillment_service, requires_taxes, inventory_policy, position: position + 1 };
    await ProductService.createVariant(id, { ...variant(pick(SIZES)), ...more });
  } else if (variants.length > 1) {
    const variant_id = pick(variants.slice(1)).id;
    const inCarts = { line_items: { $contains: [{ variant_id }] } };
    const sold = await models.OrderItem.count({ where: { variant_id } });
    if (sold || (await models.Cart.count({ where: inCarts }))) return;
    await ProductService.removeVariant(variant_id);
  }
}

async function addDiscount() {
  const model = pick(["product", "product", "customer"]);
  const targets = some(ids[`${model}s`], 2, 6, popular);
  const discount = await services.DiscountService.create({
    name: `${title(1)} Offer ${++serial}`,
    code: `SAVE${serial}`,
    ...(chance(0.7) && { body: prose() }),
    ...pick([
      { discount_type: "rate", discount_rate: between(1, 6) * 50 },
      { discount_type: "percentage", discount_percentage: pick([5, 10, 15, 20]) },
    ]),
    usage_limit: pick([0, 0, 3, 5, 10]),
    applies_to: targets.map((id) => ({ model, id })),
  });
  ids.discounts.push(discount.id);
}

async function editTexts() {
  const id = pick(ids.collections);
  await services.CollectionService.update({ id, body: prose() });
  const discount = await any(models.Discount, { status: "enabled" });
  if (discount && chance(0.5)) await services.DiscountService.expire(discount.id);
  else if (discount) await services.DiscountService.update(discount.id, { body: prose() });
}

async function addCustomer() {
  const name = `user${++serial}`;
  const email = `${name}@mail.example`;
  const customer = await services.CustomerService.create({
    email,
    first_name: name,
    last_name: title(1),
    accepts_marketing: chance(0.6),
    shipping_address: address(),
    ...(chance(0.3) && { billing_address: address() }),
    tags: some(TAGS, 0, 1),
    users: chance(0.6) ? [{ username: name, email }] : [],
  });
  await addCard(customer);
  ids.customers.push(customer.id);
}

const addCard = (customer) =>
  services.CustomerService.createCustomerSource(customer, {
    gateway: GATEWAY,
    gateway_token: `tok_${++serial}`,
  });

async function editCustomer() {
  const { CustomerService } = services;
  const customer = await models.Customer.findById(popular(ids.customers));
  const { id, account_balance: balance } = customer;
  const roll = random();
  if (roll < 0.45) {
    await CustomerService.accountBalance({ id, account_balance: balance + between(2, 60) * 100 });
  } else if (roll < 0.6) {
    if (balance) await CustomerService.accountBalance({ id, account_balance: balance >> 1 });
  } else if (roll < 0.7) {
    await CustomerService.update({ id, email: `user${++serial}@post.example` });
  } else if (roll < 0.85) {
    await addCard(customer);
  } else {
    await CustomerService.addAddress(id, address());
  }
}

// Adding to a line, or taking part of it away, keeps its old price. So lines come and go whole.
async function newLines(held, least, most, allowed = () => true) {
  const lines = [];
  for (const product of some(ids.products, least, most, popular)) {
    const chosen = pick(await variantsOf(product));
    if (held.some((line) => line.variant_id === chosen.id) || !allowed(chosen)) continue;
    lines.push({ variant_id: chosen.id, quantity: pick([1, 1, 1, 2, 2, 3, 5]) });
  }
  return lines;
}
const whole = ({ variant_id, quantity }) => ({ variant_id, quantity });
// The application can send only the shop's own goods. Staff record what other services send.
const own = (line) => line.fulfillment_service === "manual";
const delivery = () => ({ name: pick(["Ground", "Express"]), price: between(8, 30) * 50 });

async function shop() {
  const { CartService } = services;
  const customer = await models.Customer.findById(popular(ids.customers));
  const user = await models.User.findOne({ where: { current_customer_id: customer.id } });
  const ip = `192.0.2.${between(1, 250)}`;
  let cart = user && (await models.Cart.findById(user.current_cart_id));
  if (cart?.customer_id !== customer.id || cart.status !== "open") {
    cart = await CartService.create({ customer_id: customer.id, shop_id: popular(ids.shops), ip });
  }
  const { id } = cart;
  cart = await CartService.addItemsToCart(await newLines(cart.line_items, 1, 4), id);
  pause();
  if (cart.line_items.length > 1 && chance(0.2)) {
    cart = await CartService.removeItemsFromCart([whole(pick(cart.line_items))], id);
  }
  if (cart.has_shipping && chance(0.6)) cart = await CartService.addShipping(id, delivery());
  if (!customer.account_balance && cart.total_due > 3000 && chance(0.1)) {
    const goodwill = [{ name: "Goodwill", price: between(1, 10) * 100 }];
    cart = await CartService.pricingOverrides(goodwill, id, admin);
  }
  if (!cart.line_items.length || chance(0.17)) {
    if (!cart.shipping_lines.length && !cart.total_overrides && chance(0.2)) {
      await CartService.clearCart(id);
    }
    return;
  }
  const invoiced = chance(0.25);
  const { order } = await CartService.checkout({
    user,
    loginCart: (_, done) => done(),
    body: {
      cart: { id },
      ip,
      payment_details: chance(0.1) ? [{ gateway: GATEWAY, gateway_token: `tok_${++serial}` }] : [],
      payment_kind: invoiced ? "manual" : "immediate",
      transaction_kind: invoiced || chance(0.5) ? "sale" : "authorize",
      fulfillment_kind: !invoiced && cart.line_items.every(own) ? "immediate" : "manual",
    },
  });
  await confirm(order);
}

// A new order lacks its shipping total, and its parcels count lines for units, until updated.
async function confirm(order) {
  const where = { order_id: order.id, status: "pending" };
  for (const { id } of await models.Fulfillment.findAll({ where, order: ["id"] })) {
    await services.FulfillmentService.updateFulfillment(id);
  }
  if (order.shipping_lines.length && order.status === "open") {
    await services.OrderService.update({ id: order.id, note: "Delivery confirmed" });
  }
}

// Staff change an invoiced order until it is paid.
async function amend(order) {
  const { OrderService } = services;
  const items = await order.getOrder_items({ order: ["id"] });
  const item = pick(items);
  const roll = random();
  if (roll < 0.4) {
    const [line] = await newLines(items, 1, 1, (one) => !one.requires_subscription);
    if (line) await OrderService.addItem(order.id, line);
  } else if (roll < 0.65) {
    if (items.length > 1 && !item.requires_subscription && !item.total_discounts) {
      await OrderService.removeItem(order.id, whole(item));
    }
  } else if (roll < 0.85) {
    if (order.has_shipping) await OrderService.addShipping(order.id, delivery());
  } else if (!order.total_overrides && order.total_price > 3000) {
    const goodwill = [{ name: "Goodwill", price: between(1, 10) * 100 }];
    await OrderService.pricingOverrides(goodwill, order.id, admin);
  }
}

async function advance(order) {
  const { OrderService } = services;
  const { id, financial_status: money } = order;
  const roll = random();
  const cancel = () => OrderService.cancel({ id, cancel_reason: pick(["customer", "inventory"]) });
  if (money === "pending") {
    const invoiced = order.payment_kind === "manual";
    const [payment] = await order.getTransactions();
    if (roll < 0.1) await cancel();
    else if (roll < 0.55 && invoiced && payment.status === "pending") await amend(order);
    else await OrderService.retry(id);
  } else if (money === "authorized") {
    await (roll < 0.12 ? cancel() : OrderService.capture(id));
  } else if (money === "paid") {
    const parcels = await order.getFulfillments({ order: ["id"] });
    const parcel = pick(parcels.filter((one) => one.total_items && one.status !== "fulfilled"));
    if (!parcel) return;
    if (roll < 0.04 && parcels.every((one) => one.status === "pending")) await cancel();
    else if (parcel.status === "pending") {
      if (parcel.service === "manual") await OrderService.send(id, [parcel.id]);
      else await OrderService.manualUpdateFulfillment(id, { id: parcel.id, status: "sent" });
    } else {
      await OrderService.manualUpdateFulfillment(id, {
        id: parcel.id,
        status: "fulfilled",
        tracking_company: pick(["Post", "Courier"]),
        tracking_number: `T${between(1e7, 1e8)}`,
      });
    }
  }
}

async function refund() {
  const order = await any(models.Order, { status: "closed", financial_status: "paid" });
  if (!order?.total_price) return;
  const item = pick(await order.getOrder_items({ order: ["id"] }));
  const [payment] = await order.getTransactions({ order: ["id"] });
  const part = { transaction: payment.id, amount: item.calculated_price };
  const partly = part.amount < payment.amount && chance(0.7);
  await services.OrderService.refund(order.id, partly ? [part] : []);
}

async function renew() {
  const { SubscriptionService } = services;
  const where = { active: true, renews_on: { $lte: new Date() } };
  for (const subscription of await models.Subscription.findAll({ where, order: ["id"] })) {
    pause();
    const { id, total_renewal_attempts: attempts } = subscription;
    if (!attempts) await confirm((await SubscriptionService.renew(id)).order);
    else if (attempts >= 3) {
      await SubscriptionService.cancel({ reason: "funding", cancel_pending: true }, id);
    } else {
      await services.OrderService.retry(subscription.last_order_id);
      await SubscriptionService.retry(id);
    }
  }
}

async function editSubscription() {
  const { SubscriptionService } = services;
  const subscription = await any(models.Subscription, {
    cancelled: false,
    total_renewal_attempts: 0,
  });
  if (!subscription) return;
  const { id, line_items: lines } = subscription;
  const roll = random();
  if (!subscription.active) await SubscriptionService.activate({}, id);
  else if (roll < 0.25) await SubscriptionService.cancel({ reason: "customer" }, id);
  else if (roll < 0.45) await SubscriptionService.deactivate({}, id);
  else if (roll < 0.6 && lines.length > 1) {
    await SubscriptionService.removeItems([whole(lines.at(-1))], id);
  } else await SubscriptionService.addItems(await newLines(lines, 1, 2, own), id);
}

async function repeat(times, action) {
  for (let done = 0; done < times; done++) {
    pause();
    await action();
  }
}

async function main() {
  await start();
  await repeat(20, addCollection);
  await repeat(80, addProduct);
  await repeat(40, addCustomer);
  await repeat(6, addDiscount);
  for (let day = 1; day <= DAYS; day++) {
    now = Math.max(now, START + day * DAY);
    await repeat(between(0, 1), addProduct);
    await repeat(between(0, 3), editProduct);
    await repeat(between(0, 3), addCustomer);
    await repeat(between(0, 3), editCustomer);
    if (chance(0.25)) await addDiscount();
    if (chance(0.15)) await editTexts();
    await repeat(between(3, 7), shop);
    await renew();
    await repeat(between(0, 1), editSubscription);
    // Orders older than two weeks are forgotten, in whatever state they are.
    const where = { status: "open", created_at: { $gt: new Date(now - 14 * DAY) } };
    for (const order of await models.Order.findAll({ where, order: ["id"] })) {
      const retriedElsewhere = order.subscription_token && order.financial_status === "pending";
      if (!retriedElsewhere && chance(0.35)) await repeat(1, () => advance(order));
    }
    if (chance(0.7)) await refund();
  }
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
