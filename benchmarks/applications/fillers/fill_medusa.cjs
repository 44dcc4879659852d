// Fills Medusa through its workflows and modules: a catalogue, carts, and orders at every stage.
const { execFileSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const { writeFileSync } = require("node:fs");

const { PGUSER, PGPASSWORD, PGHOST, PGPORT, PGDATABASE } = process.env;
Object.assign(process.env, {
  DATABASE_URL: `postgres://${PGUSER}:${encodeURIComponent(PGPASSWORD)}@${PGHOST}:${PGPORT}/${PGDATABASE}`,
  MEDUSA_DISABLE_TELEMETRY: "true",
  XDG_CONFIG_HOME: process.cwd(),
  LOG_LEVEL: "error",
});
const flows = require("@medusajs/core-flows");

let draws = 0;
const below = (limit) => createHash("sha256").update(`medusa ${draws++}`).digest().readUInt32BE() % limit;
const oneIn = (odds) => below(odds) === 0;
const early = (list) => list[below(1 + below(list.length))]; // favours the first entries
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

let container;
const use = (name) => container.resolve(name);
const run = async (name, input) => (await flows[`${name}Workflow`](container).run({ input })).result;
const read = async (entity, id, ...fields) =>
  (await use("query").graph({ entity, fields, filters: { id } })).data[0];

async function start() {
  const settings = JSON.stringify({ admin: { disable: true } });
  writeFileSync("medusa-config.js", `module.exports = require("@medusajs/utils").defineConfig(${settings});`);
  // Migrating ends its process, and loading without entry points opens no port.
  const options = JSON.stringify({ directory: process.cwd(), skipScripts: true, executeAllLinks: true });
  execFileSync("node", ["-e", `require("@medusajs/medusa/commands/db/migrate").default(${options})`]);
  const load = require("@medusajs/medusa/loaders/index").default;
  ({ container } = await load({ directory: process.cwd(), skipLoadingEntryPoints: true }));
}

async function openShop() {
  const [store] = await use("store").listStores();
  const channel = store.default_sales_channel_id;
  const regions = await run("createRegions", {
    regions: [["de", "eur"], ["us", "usd"], ["gb", "gbp"]].map(([country, currency_code]) => ({
      name: country, currency_code, countries: [country], payment_providers: ["pp_system_default"],
    })),
  });
  const countries = regions.map((region) => region.name);
  const supported_currencies = regions.map(({ currency_code }, n) => ({ currency_code, is_default: !n }));
  const depots = await run("createStockLocations", { locations: times(3, (n) => ({ name: `Depot ${n}` })) });
  const defaults = { default_region_id: regions[0].id, default_location_id: depots[0].id };
  await run("updateStores", { selector: { id: store.id }, update: { supported_currencies, ...defaults } });
  await run("createTaxRegions", countries.map((country_code, n) => ({
    country_code, provider_id: "tp_system", default_tax_rate: { name: "Tax", code: "T", rate: [19, 8, 20][n] },
  })));
  const [profile] = await run("createShippingProfiles", { data: [{ name: "Parcels", type: "default" }] });
  const prices = (amount) => regions.map(({ currency_code }) => ({ currency_code, amount: amount + below(4) }));
  for (const depot of depots) {
    const set = await use("fulfillment").createFulfillmentSets({
      name: depot.name, type: "shipping",
      service_zones: [{ name: depot.name, geo_zones: countries.map((country_code) => ({ type: "country", country_code })) }],
    });
    const stock_location = { stock_location_id: depot.id };
    await use("link").create({ stock_location, fulfillment: { fulfillment_set_id: set.id } });
    await use("link").create({ stock_location, fulfillment: { fulfillment_provider_id: "manual_manual" } });
    await run("linkSalesChannelsToStockLocation", { id: depot.id, add: [channel] });
    depot.options = await run("createShippingOptions", ["Standard", "Express"].map((name, n) => ({
      name, price_type: "flat", provider_id: "manual_manual", prices: prices(4 + 7 * n),
      service_zone_id: set.service_zones[0].id, shipping_profile_id: profile.id, type: { label: name, code: name },
    })));
  }
  const groups = await use("customer").createCustomerGroups(times(4, (n) => ({ name: `Club ${n}` })));
  const customers = await use("customer").createCustomers(times(60, (n) => ({
    email: `buyer${n}@example.com`, first_name: `Buyer ${n}`, has_account: true,
  })));
  await use("customer").addCustomerToGroup(
    customers.filter(() => oneIn(2)).map(({ id }) => ({ customer_id: id, customer_group_id: early(groups).id })),
  );
  const staff = await use("user").createUsers(times(4, (n) => ({ email: `staff${n}@example.com` })));
  return { channel, regions, depots, profile, prices, groups, customers, staff };
}

async function stockShelves(shop) {
  const catalogue = use("product"), categories = [];
  for (let n = 0; n < 48; n++) {
    const parent_category_id = n < 5 ? null : early(categories).id;
    categories.push(await catalogue.createProductCategories({ name: `Aisle ${n}`, parent_category_id }));
  }
  for (const { id } of categories.slice(5)) {
    if (oneIn(5)) await catalogue.updateProductCategories(id, { rank: 0 });
  }
  for (const { id } of categories.splice(-3).reverse()) await catalogue.deleteProductCategories(id);
  const collections = await catalogue.createProductCollections(times(6, (n) => ({ title: `Season ${n}` })));
  const types = await catalogue.createProductTypes(times(5, (n) => ({ value: `Kind ${n}` })));
  const products = await run("createProducts", {
    products: times(50, (n) => {
      const sizes = ["S", "M", "L", "XL"].slice(below(4));
      return {
        title: `Article ${n}`, status: "published", shipping_profile_id: shop.profile.id,
        sales_channels: [{ id: shop.channel }], category_ids: [early(categories).id],
        type_id: early(types).id, collection_id: oneIn(3) ? undefined : early(collections).id,
        images: times(below(5), (view) => ({ url: `/pictures/${n}-${view}.jpg` })),
        options: [{ title: "Size", values: sizes }],
        variants: sizes.map((Size) => ({
          title: Size, sku: `A${n}-${Size}`, options: { Size }, manage_inventory: true, prices: shop.prices(8 + below(90)),
        })),
      };
    }),
  });
  const inventory_levels = (await use("inventory").listInventoryItems({}, { order: { sku: "ASC" } })).flatMap(({ id }) =>
    shop.depots.map((depot) => ({
      inventory_item_id: id, location_id: depot.id,
      stocked_quantity: 150 + below(300), incoming_quantity: oneIn(4) ? 10 * below(9) : 0,
    })),
  );
  await run("createInventoryLevels", { inventory_levels });
  await run("deleteProducts", { ids: products.splice(-3).map(({ id }) => id) });
  shop.variants = products.flatMap((product) => product.variants);
}

async function offerDeals(shop) {
  const rules = () => ({
    ...(oneIn(2) && { "customer.groups.id": [early(shop.groups).id] }),
    ...(oneIn(3) && { region_id: [early(shop.regions).id] }),
  });
  const lists = await run("createPriceLists", {
    price_lists_data: times(32, (n) => ({
      title: `Sale ${n}`, description: "Reduced", status: oneIn(3) ? "active" : "draft", rules: rules(),
      prices: times(1 + below(4), (place) => ({
        variant_id: shop.variants[(3 * n + 7 * place) % shop.variants.length].id, currency_code: "eur", amount: 5 + below(30),
        ...(oneIn(2) && { rules: { region_id: shop.regions[0].id } }),
      })),
    })),
  });
  for (const { id } of lists.filter(() => oneIn(5))) await use("pricing").setPriceListRules({ price_list_id: id, rules: rules() });
  await run("deletePriceLists", { ids: [lists[4].id] });
  shop.promotions = await run("createPromotions", {
    promotionsData: times(32, (n) => ({
      code: `SAVE${n}`, type: "standard", status: "active",
      application_method: { type: "percentage", target_type: "items", allocation: "across", value: 5 * (1 + below(5)) },
      campaign: { name: `Drive ${n}`, campaign_identifier: `drive-${n}`, budget: { type: "usage", limit: 50 + below(200) } },
    })),
  });
}

async function fillCart(shop) {
  const region = early(shop.regions), depot = shop.depots[0];
  const address = () => ({ address_1: `${1 + below(200)} High Street`, country_code: region.name });
  const variants = new Set(times(1 + below(4), () => early(shop.variants)));
  const { id } = await run("createCart", {
    region_id: region.id, sales_channel_id: shop.channel, customer_id: early(shop.customers).id,
    shipping_address: address(), billing_address: address(),
    items: [...variants].map((variant) => ({ variant_id: variant.id, quantity: 1 + below(4) })),
    promo_codes: oneIn(3) ? [] : [early(shop.promotions).code],
  });
  if (oneIn(20)) return null;
  await run("addShippingMethodToCart", { cart_id: id, options: [{ id: early(depot.options).id }] });
  const collection = await run("createPaymentCollectionForCart", { cart_id: id });
  if (oneIn(25)) return null;
  await run("createPaymentSessions", { payment_collection_id: collection.id, provider_id: "pp_system_default" });
  return oneIn(25) ? null : (await run("completeCart", { id })).id;
}

async function takeBack(shop, order_id, items) {
  const location_id = early(shop.depots).id;
  const { return_id } = await run("beginReturnOrder", { order_id, location_id, created_by: early(shop.staff).id });
  await run("requestItemReturn", { return_id, items });
  await run("confirmReturnRequest", { return_id, confirmed_by: early(shop.staff).id });
  if (oneIn(4)) return;
  await run("beginReceiveReturn", { return_id });
  await run(oneIn(3) ? "dismissItemReturnRequest" : "receiveItemReturnRequest", { return_id, items });
  await run("confirmReturnReceive", { return_id });
}

async function handleOrder(shop, order_id) {
  const order = await read("order", order_id, "items.*", "payment_collections.payments.*");
  const [payment] = order.payment_collections[0].payments, clerk = early(shop.staff).id;
  const refund = () => run("refundPayment", { payment_id: payment.id, amount: 1 + below(3), created_by: clerk });
  if (oneIn(14)) return run("cancelOrder", { order_id, canceled_by: clerk });
  if (oneIn(20)) return;
  const amount = oneIn(5) ? Math.floor(payment.amount / 2) : undefined;
  await run("capturePayment", { payment_id: payment.id, amount, captured_by: clerk });
  if (oneIn(20)) return;
  const items = order.items
    .sort((a, b) => a.variant_sku.localeCompare(b.variant_sku))
    .filter((_, n) => !n || !oneIn(4))
    .map(({ id, quantity }) => ({ id, quantity: oneIn(5) ? 1 : Number(quantity) }));
  const { id: fulfillment_id } = await run("createOrderFulfillment", { order_id, items, created_by: clerk });
  if (oneIn(14)) return run("cancelOrderFulfillment", { order_id, fulfillment_id });
  if (oneIn(14)) return;
  await run("createOrderShipment", { order_id, fulfillment_id, items, created_by: clerk });
  if (!oneIn(4)) await run("markOrderFulfillmentAsDelivered", { orderId: order_id, fulfillmentId: fulfillment_id });
  if (!oneIn(3)) await refund(); // as goodwill, which becomes a credit
  if (oneIn(5)) return;
  await takeBack(shop, order_id, items.slice(0, 2).map(({ id, quantity }) => ({ id, quantity: 1 + below(quantity) })));
  if (oneIn(2)) await refund();
}

async function main() {
  await start();
  const shop = await openShop();
  await stockShelves(shop);
  await offerDeals(shop);
  for (let n = 0; n < 80; n++) {
    const order = await fillCart(shop);
    if (order) await handleOrder(shop, order);
  }
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
