// Fills Vendure through its services: a catalogue, customers, and orders at every stage.
process.env.VENDURE_DISABLE_TELEMETRY = "true";
const { Readable } = require("node:stream");
const { setTimeout: sleep } = require("node:timers/promises");
const v = require("@vendure/core");

let seed = 24;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const between = (low, high) => low + Math.floor(random() * (high - low + 1));
const chance = (share) => random() < share;
const pick = (items) => items[between(0, items.length - 1)];
const popular = (items) => items[Math.floor(random() ** 2 * items.length)];
const some = (items, most) => [...new Set(Array.from({ length: between(0, most) }, () => pick(items)))];
const WORDS = "amber birch cedar delta ember fern grove heron iris juniper kelp lark moss".split(" ");
const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(" ");
const english = (fields) => [{ languageCode: "en", ...fields }];
const page = (name) => english({ name, slug: name.replaceAll(" ", "-"), description: words(8) });
const operation = (code, values) => ({
  code,
  arguments: Object.entries(values).map(([name, value]) => ({ name, value: String(value) })),
});

// Vendure returns its refusals instead of throwing them.
async function ok(promise) {
  const result = await promise;
  if (result?.errorCode) throw new Error(JSON.stringify(result));
  return result;
}

const config = {
  apiOptions: { hostname: "127.0.0.1", port: 0 },
  authOptions: { passwordHashingStrategy: { hash: async () => "unusable", check: async () => false } },
  dbConnectionOptions: { type: "postgres", synchronize: true }, // the driver reads libpq's variables
  paymentOptions: { paymentMethodHandlers: [v.dummyPaymentHandler] },
  logger: new v.DefaultLogger({ level: v.LogLevel.Error }),
  // Only the rows of pictures matter, so their files are not kept.
  assetOptions: {
    assetPreviewStrategy: { generatePreviewImage: async (_ctx, _type, data) => data },
    assetStorageStrategy: {
      fileExists: async () => false,
      writeFileFromStream: async (name) => `source/${name}`,
      writeFileFromBuffer: async (name) => `preview/${name}`,
      readFileToBuffer: async () => Buffer.from('<svg width="640" height="480"></svg>'),
    },
  },
  plugins: [v.DefaultSearchPlugin.init({ indexStockStatus: true, bufferUpdates: true })],
};

let app, ctx;
const service = (name) => app.get(v[`${name}Service`]);

// Jobs make further jobs, which wait in a buffer until it is flushed.
async function finishJobs() {
  const queue = service("Config").jobQueueOptions.jobQueueStrategy;
  const { searchIndexJobBuffer, collectionJobBuffer } = app.get(v.SearchJobBufferService);
  do {
    do await sleep(500);
    while ((await queue.findMany()).items.some((job) => !job.isSettled));
    await sleep(500);
  } while ((await service("JobQueue").flush(searchIndexJobBuffer, collectionJobBuffer)).length);
  const failed = (await queue.findMany()).items.find((job) => job.error);
  if (failed) throw new Error(`${failed.queueName}: ${failed.error}`);
}

async function openShop() {
  await app.get(v.Populator).populateInitialData({
    defaultLanguage: "en",
    defaultZone: "Europe",
    countries: [
      { code: "DE", name: "Germany", zone: "Europe" },
      { code: "FR", name: "France", zone: "Europe" },
      { code: "CA", name: "Canada", zone: "Americas" },
    ],
    taxRates: [{ name: "Standard", percentage: 20 }, { name: "Reduced", percentage: 7 }],
    shippingMethods: [{ name: "Post", price: 490 }, { name: "Express", price: 1250, taxRate: 20 }],
    paymentMethods: ["card", "invoice"].map((name) => ({
      name,
      handler: operation("dummy-payment-handler", { automaticSettle: name === "card" }),
    })),
    collections: [],
  });
  const user = await service("User").getUserByEmailAddress(v.RequestContext.empty(), "superadmin");
  ctx = await service("RequestContext").create({ apiType: "admin", user });
  for (let i = 0; i < 32; i++) {
    const minimum = operation("minimum_order_amount", { amount: between(1, 9) * 1000, taxInclusive: false });
    await ok(service("Promotion").createPromotion(ctx, {
      enabled: true,
      couponCode: `SAVE${i}`,
      conditions: chance(0.5) ? [minimum] : [],
      actions: [chance(0.25) ? operation("free_shipping", {}) : operation("order_percentage_discount", { discount: between(5, 25) })],
      translations: english({ name: words(2) }),
    }));
  }
}

async function makeCatalogue() {
  const assets = [], values = [], products = [], variants = [], collections = [];
  for (let i = 0; i < 60; i++) {
    const name = `${pick(WORDS)}-${i}.${pick(["svg", "png", "png", "jpg", "pdf", "mp4"])}`;
    const { id } = await ok(service("Asset").createFromFileStream(Readable.from([""]), name, ctx));
    if (chance(0.4)) await service("Asset").update(ctx, { id, focalPoint: { x: between(1, 9) / 10, y: 0.5 } });
    assets.push(id);
  }
  const pictures = (most) => {
    const assetIds = some(assets, most);
    return { assetIds, featuredAssetId: pick(assetIds) };
  };
  for (const name of ["brand", "material", "room", "style"]) {
    const facet = await service("Facet").create(ctx, { code: name, isPrivate: false, translations: english({ name }) });
    for (const word of WORDS.slice(0, 4)) {
      values.push((await service("FacetValue").create(ctx, facet, { code: word, translations: english({ name: word }) })).id);
    }
  }
  const taxes = (await service("TaxCategory").findAll(ctx)).items;
  for (let i = 0; i < 60; i++) {
    const name = `${words(2)} ${i}`, taxCategoryId = popular(taxes).id;
    const { id } = await service("Product").create(ctx, { translations: page(name), facetValueIds: some(values, 2), ...pictures(4) });
    products.push(id);
    const group = await service("ProductOptionGroup").create(ctx, { code: `size-${i}`, translations: english({ name: "Size" }) });
    await service("Product").addOptionGroupToProduct(ctx, id, group.id);
    for (const size of ["S", "M", "L", "XL"].slice(0, popular([1, 2, 3, 4]))) {
      const option = await service("ProductOption").create(ctx, group.id, { code: size, translations: english({ name: size }) });
      const stockOnHand = chance(0.12) ? 0 : between(60, 300);
      const [variant] = await service("ProductVariant").create(ctx, [{
        productId: id, sku: `${between(10000, 99999)}-${size}`, price: between(300, 9000), taxCategoryId, stockOnHand,
        optionIds: [option.id], facetValueIds: some(values, 1), translations: english({ name: `${name} ${size}` }), ...pictures(2),
      }]);
      if (stockOnHand) variants.push(variant.id);
    }
  }
  for (let i = 0; i < 32; i++) {
    const filter = operation("facet-value-filter", { facetValueIds: JSON.stringify([pick(values)]), containsAny: true });
    const parentId = i > 4 ? popular(collections) : undefined;
    const input = { parentId, translations: page(`${words(1)} ${i}`), filters: [filter], inheritFilters: false, ...pictures(3) };
    collections.push((await service("Collection").create(ctx, input)).id);
  }
  return { products, variants, collections, values, pictures };
}

async function makeCustomers() {
  const customers = [];
  for (let i = 0; i < 100; i++) {
    const input = { firstName: pick(WORDS), lastName: pick(WORDS), emailAddress: `buyer${i}@example.com` };
    const customer = await ok(chance(0.2)
      ? service("Customer").createOrUpdate(ctx, input)
      : service("Customer").create(ctx, input, chance(0.8) ? "a long password" : undefined));
    const address = { streetLine1: `${between(1, 90)} ${pick(WORDS)} road`, city: pick(WORDS), countryCode: popular(["DE", "FR", "CA"]) };
    if (customer.user) await service("Customer").createAddress(ctx, customer.id, address);
    customers.push({ id: customer.id, address });
  }
  return customers;
}

async function shop(customer, variants, methods) {
  const orders = service("Order");
  const { id } = await orders.create(ctx);
  const items = Array.from({ length: popular([1, 2, 3, 4]) }, () => ({ productVariantId: popular(variants), quantity: popular([1, 2, 3, 5]) }));
  let { order } = await orders.addItemsToOrder(ctx, id, items);
  if (order.lines.length > 1 && chance(0.2)) await ok(orders.removeItemFromOrder(ctx, id, order.lines[0].id));
  else if (chance(0.15)) await ok(orders.adjustOrderLine(ctx, id, order.lines[0].id, between(1, 4)));
  if (chance(0.08)) return;
  await orders.addCustomerToOrder(ctx, id, await service("Customer").findOne(ctx, customer.id));
  if (chance(0.25)) await ok(orders.applyCouponCode(ctx, id, `SAVE${between(0, 31)}`));
  if (chance(0.1)) await orders.addSurchargeToOrder(ctx, id, { description: "Gift wrap", listPrice: between(2, 6) * 100 });
  await orders.setShippingAddress(ctx, id, customer.address);
  await ok(orders.setShippingMethod(ctx, id, [popular(methods).id]));
  if (chance(0.08)) return;
  await ok(orders.transitionToState(ctx, id, "ArrangingPayment"));
  const pay = (inner) => orders.addPaymentToOrder(inner, id, { method: popular(["card", "invoice"]), metadata: {} });
  order = await ok(app.get(v.TransactionalConnection).withTransaction(ctx, pay));
  const [payment] = await orders.getOrderPayments(ctx, id);
  if (chance(0.08)) return ok(orders.cancelOrder(ctx, { orderId: id, cancelShipping: chance(0.5) }));
  if (payment.state !== "Settled") {
    if (chance(0.3)) return;
    await ok(orders.settlePayment(ctx, payment.id));
  }
  const lines = order.lines.map((line) => ({ orderLineId: line.id, quantity: line.quantity }));
  if (chance(0.7)) {
    const handler = operation("manual-fulfillment", { method: "Post", trackingCode: between(1e6, 9e6) });
    const parcel = await ok(orders.createFulfillment(ctx, { lines: chance(0.2) ? lines.slice(0, 1) : lines, handler }));
    for (const state of ["Shipped", "Delivered"].slice(0, between(1, 2))) {
      await ok(orders.transitionFulfillmentToState(ctx, parcel.id, state));
    }
  }
  if (chance(0.42)) {
    const returned = [{ ...lines[0], quantity: between(1, lines[0].quantity) }];
    const refund = await ok(orders.refundOrder(ctx, {
      paymentId: payment.id, lines: returned, reason: words(2),
      shipping: chance(0.3) ? order.shippingWithTax : 0, adjustment: chance(0.3) ? -between(1, 20) * 10 : 0,
    }));
    if (chance(0.8)) await ok(orders.settleRefund(ctx, { id: refund.id, transactionId: `r${refund.id}` }));
    if (chance(0.5)) await ok(orders.cancelOrder(ctx, { orderId: id, lines: returned }));
  }
}

async function edit({ products, variants, collections, values, pictures }, customers) {
  for (const id of some(products, 8).concat(products.slice(0, 8))) {
    const changes = { translations: page(`${words(3)} ${id}`), facetValueIds: some(values, 3), ...pictures(4) };
    await service("Product").update(ctx, { id, enabled: chance(0.7), ...changes });
  }
  for (let i = 0; i < 25; i++) {
    const changes = pick([{ price: between(300, 9000) }, { stockOnHand: between(0, 200) }, { enabled: false }]);
    await service("ProductVariant").update(ctx, [{ id: popular(variants), ...changes }]);
  }
  for (const collectionId of collections.slice(-4)) {
    await service("Collection").move(ctx, { collectionId, parentId: pick(collections.slice(0, 5)), index: 0 });
  }
  for (const { id } of customers.slice(10, 20)) {
    await ok(service("Customer").update(ctx, { id, emailAddress: `moved${id}@example.org` }));
  }
  await finishJobs();
  for (const id of products.slice(-3)) await service("Product").softDelete(ctx, id);
  for (const id of variants.slice(40, 43)) {
    const { productId } = await service("ProductVariant").findOne(ctx, id);
    if ((await service("ProductVariant").getVariantsByProductId(ctx, productId)).totalItems < 2) continue;
    await service("ProductVariant").softDelete(ctx, id);
    // Until the product is saved, the search index still counts the deleted variant's stock.
    await service("Product").update(ctx, { id: productId });
  }
  for (const { id } of customers.slice(-4)) await service("Customer").softDelete(ctx, id);
}

async function main() {
  app = await v.bootstrap(config);
  await openShop();
  const catalogue = await makeCatalogue();
  const customers = await makeCustomers();
  const methods = (await service("ShippingMethod").findAll(ctx)).items;
  await service("JobQueue").start();
  for (let i = 0; i < 120; i++) await shop(popular(customers), catalogue.variants, methods);
  await edit(catalogue, customers);
  await finishJobs();
  await app.close();
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
