// Fills WebResto through its models: 60 days of menus, promotions, customers, carts and orders.
// No server listens. The till, the card processor and the loyalty service are stand-ins in this file.
const { execFileSync } = require("child_process");
const crypto = require("crypto");
const fs = require("fs");
const Module = require("module");
const path = require("path");
const pg = require("pg");

let seed = 47;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const between = (low, high) => low + Math.floor(random() * (high - low + 1));
const chance = (share) => random() < share;
const pick = (items) => items[between(0, items.length - 1)];
const popular = (items) => items[Math.floor(random() ** 2 * items.length)];
const some = (items, least, most) => [...new Set(Array.from({ length: between(least, most) }, () => pick(items)))];
const WORDS = "amber birch cedar delta ember fern grove heron iris juniper kelp lark moss".split(" ");
const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(" ");
const title = (count) => words(count).replace(/\b\w/g, (letter) => letter.toUpperCase());
let serial = 0;

let identifiers = 0;
crypto.randomUUID = () =>
  crypto.createHash("md5").update(`${++identifiers}`).digest("hex").replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-a$4-");

const MINUTE = 60e3;
const DAY = 1440 * MINUTE;
const DAYS = 60;
const START = Date.parse("2025-04-01T00:00:00Z");
let now = START;
globalThis.Date = new Proxy(Date, {
  construct: (real, values, target) => Reflect.construct(real, values.length ? values : [now], target),
  get: (real, name) => (name === "now" ? () => now : real[name]),
});
const pause = (least, most) => (now += between(least * MINUTE, most * MINUTE));

// WebResto does not wait for its order history or its bonus checks, so `settle` waits for their queries.
const clients = new Set();
const { query } = pg.Client.prototype;
let queries = 0;
pg.Client.prototype.query = function (...request) {
  clients.add(this);
  queries++;
  return query.apply(this, request);
};

async function settle() {
  const busy = () => [...clients].some((client) => !client.readyForQuery && !client._ending);
  for (let seen; seen !== queries || busy(); ) {
    seen = queries;
    await new Promise((resolve) => setTimeout(resolve, 8));
  }
}

const CORE = path.resolve("node_modules/@webresto/core");
const { PGHOST: host, PGPORT: port, PGUSER: user, PGPASSWORD: password, PGDATABASE: database } = process.env;
const connection = { host, port: Number(port), user, password, database };

// WebResto runs on Sails with its makers' patches. These are the ones for the database layer.
function patchSails() {
  fs.mkdirSync("patches", { recursive: true });
  for (const name of fs.readdirSync("node_modules/muddy-water")) {
    if (/^(waterline|sails-postgresql)/.test(name)) fs.copyFileSync(`node_modules/muddy-water/${name}`, `patches/${name}`);
  }
  execFileSync(process.execPath, [require.resolve("patch-package"), "--error-on-fail"]);
}

// The published build imports a model's definition in places where it means the loaded model.
// It also imports the admin panel, which is a separate package and is not installed.
function linkModels() {
  const { require: load } = Module.prototype;
  Module.prototype.require = function (request) {
    if (request === "./bindAdminpanel") return () => {};
    const file = path.resolve(this.path, request);
    const linked = request.startsWith(".") && path.dirname(file) === `${CORE}/models`;
    if (!linked) return load.call(this, request);
    return Object.defineProperty({ __esModule: true }, "default", { get: () => globalThis[path.basename(file)] });
  };
}

// The order history asks for its user by the whole record, and Waterline takes only an id.
function findUsersByRecord() {
  const { findOne } = User;
  User.findOne = (criteria, ...rest) => findOne.call(User, criteria.id?.id ? { id: criteria.id.id } : criteria, ...rest);
}

async function start() {
  patchSails();
  linkModels();
  const migrations = { config: { dev: { driver: "pg", ...connection } }, env: "dev", cmdOptions: { "migrations-dir": `${CORE}/migrations` } };
  await require("db-migrate").getInstance(true, migrations).up();
  const settings = {
    log: { level: "silent" },
    i18n: { locales: ["en"], localesDirectory: "locales" },
    hooks: { grunt: false, session: false, views: false, sockets: false, pubsub: false },
    globals: { _: require("lodash"), async: false, models: true, sails: true },
    datastores: { default: { adapter: "sails-postgresql", ...connection } },
    models: {
      migrate: "safe",
      archiveModelIdentity: false,
      attributes: { createdAt: { type: "number", autoCreatedAt: true }, updatedAt: { type: "number", autoUpdatedAt: true } },
    },
  };
  await new Promise((resolve, reject) => require("sails").load(settings, (error) => (error ? reject(error) : resolve())));
  findUsersByRecord();
  await settle();
}

const adapter = (name) => require(`${CORE}/adapters/${name}`).default;

async function connectTill() {
  let tickets = 1000;
  class Till extends adapter("rms/RMSAdapter") {
    async customInitialize() {}
    async initialized() {}
    async nomenclatureHasUpdated() {
      return false;
    }
    async createOrder(order) {
      return { ...order, rmsId: crypto.randomUUID(), rmsOrderNumber: `${(tickets += between(1, 4))}` };
    }
  }
  await (await Adapter.getRMSAdapter(new Till({}))).wait();
}

async function connectCards() {
  class Cards extends adapter("payment/PaymentAdapter") {
    async createPayment(payment) {
      const externalId = `pay-${++serial}`;
      return { ...payment, externalId, redirectLink: `https://pay.example.com/${externalId}` };
    }
    async checkPayment(document) {
      return { ...document, status: popular(["PAID", "PAID", "PAID", "DECLINE", "CANCEL"]) };
    }
  }
  await new Cards({ title: "Card online", type: "external", adapter: "cards" }).wait();
}

const ledger = [];
const entriesOf = (person) => ledger.filter((entry) => entry.owner === person.id);
const pointsOf = (person) => entriesOf(person).at(-1)?.balanceAfter ?? 0;

function book(person, amount, isNegative, group) {
  const balanceAfter = pointsOf(person) + (isNegative ? -amount : amount);
  ledger.push({ owner: person.id, externalId: `entry-${++serial}`, at: now, amount, isNegative, group, balanceAfter });
  return ledger.at(-1);
}

async function connectLoyalty() {
  class Loyalty extends adapter("bonusprogram/BonusProgramAdapter") {
    name = "Regulars";
    adapter = "regulars";
    coveragePercentage = 0.5;
    isRegistered() {
      return true;
    }
    async getUserInfo(person) {
      return { externalId: `card-${++serial}`, balance: pointsOf(person) };
    }
    async getBalance(person) {
      return pointsOf(person);
    }
    async getTransactions(person, after, limit, skip) {
      return entriesOf(person).filter((entry) => entry.at >= after).slice(skip, skip + limit);
    }
    async writeTransaction(person, _account, { amount, isNegative }) {
      return book(person, amount, isNegative, "order");
    }
  }
  const loyalty = new Loyalty({});
  await BonusProgram.alive(loyalty);
  return loyalty.id;
}

const MINIMUM = 15;
const MENUS = {
  pizzeria: { Food: ["Pizza", "Pasta", "Salads", "Desserts"], Drinks: ["Coffee", "Lemonade"] },
  sushi: { Kitchen: ["Rolls", "Sets", "Soups", "Noodles"], Bar: ["Tea"] },
};
const [brands, people, streets, places, codes, offers] = [[], [], [], [], [], []];
let methods, program;

const addGroup = (values) => Group.createOrUpdate({ rmsId: crypto.randomUUID(), sortOrder: between(1, 50), ...values });
const addProduct = (group, values) =>
  Dish.createOrUpdate({ rmsId: crypto.randomUUID(), parentGroup: group.id, concept: group.concept, modifiers: [], ...values });

async function addDish(brand, group = pick(brand.groups)) {
  const childModifiers = some(brand.extras, 2, 4).map((extra) => ({ id: extra.rmsId, modifierId: extra.id }));
  const dish = await addProduct(group, {
    name: `${title(2)} ${group.name}`,
    description: words(7),
    code: `${10000 + ++serial}`,
    type: "dish",
    price: between(6, 38) / 2,
    weight: between(3, 18) * 50,
    energyAmount: between(40, 320),
    sortOrder: between(1, 100),
    modifiers: chance(0.4) ? [{ id: brand.shelf.rmsId, modifierId: brand.shelf.id, childModifiers }] : [],
  });
  if (brand.dishes.length && chance(0.4)) {
    await Dish.addToCollection(dish.id, "recommendations", some(brand.dishes, 1, 3).map(({ id }) => id));
  }
  brand.dishes.push(dish);
}

async function addBrand(concept, sections) {
  const shelf = await addGroup({ name: "Extras", concept, modifier: true });
  const brand = { concept, shelf, groups: [], extras: [], dishes: [] };
  for (const word of some(WORDS, 7, 9)) {
    const extra = { name: `Extra ${word}`, type: "modifier", modifier: true, price: between(1, 5) / 2, weight: between(1, 6) * 10 };
    brand.extras.push(await addProduct(shelf, extra));
  }
  for (const [section, names] of Object.entries(sections)) {
    const parent = await addGroup({ name: section, concept });
    for (const name of names) brand.groups.push(await addGroup({ name, concept, parentGroup: parent.id }));
  }
  for (const group of brand.groups) {
    await Group.addToCollection(group.id, "recommendations", some(brand.groups.filter((other) => other !== group), 0, 2).map(({ id }) => id));
  }
  for (let left = between(45, 60); left--; ) await addDish(brand);
  brands.push(brand);
}

const addPromotion = (concept, dishes, groups, discount) =>
  Promotion.createOrUpdate({
    id: crypto.randomUUID(),
    externalId: `promotion-${++serial}`,
    name: title(2),
    description: words(4),
    badge: "configured-promotion",
    createdByUser: true,
    isPublic: true,
    isJoint: true,
    sortOrder: between(1, 50),
    concept,
    configDiscount: { dishes, groups, ...discount },
  });
const percentage = () => ({ discountType: "percentage", discountAmount: pick([10, 20, 30]) });
const flat = (least, most) => ({ discountType: "flat", discountAmount: between(least, most) / 2 });

async function startOffer() {
  const brand = pick(brands);
  const dishes = some(brand.dishes, 5, 10).filter((dish) => !offers.some((offer) => offer.configDiscount.dishes.includes(dish.id)));
  if (!dishes.length) return;
  const groups = [...new Set(dishes.map((dish) => dish.parentGroup))];
  offers.push(await addPromotion([brand.concept], dishes.map(({ id }) => id), groups, chance(0.6) ? percentage() : flat(1, 3)));
  if (offers.length > 4) await Promotion.update({ id: offers.shift().id }, { enable: false }).fetch();
}

async function addCode() {
  const promotion = await addPromotion(Object.keys(MENUS), [], [], chance(0.5) ? percentage() : flat(2, 3));
  const code = `${pick(WORDS).toUpperCase()}${++serial}`;
  await PromotionCode.create({ type: "static", code, description: words(3), promotion: [promotion.id] }).fetch();
  codes.push(code);
}

async function openShop() {
  const settings = {
    DEFAULT_ENABLE_PAYMENT_METHODS: true,
    NO_SYNC_NOMENCLATURE: true,
    NO_SYNC_OUT_OF_STOCKS: true,
    SOFT_DELIVERY_CALCULATION: false,
    DELIVERY_COST: 3.5,
    DELIVERY_MESSAGE: "Delivery by our couriers",
    FREE_DELIVERY_FROM: 60,
    MIN_DELIVERY_AMOUNT: MINIMUM,
    MIN_DELIVERY_TIME_IN_MINUTES: 45,
  };
  for (const [key, value] of Object.entries(settings)) await Settings.set(key, { value, type: typeof value });
  await connectTill();
  await connectCards();
  program = await connectLoyalty();
  await PaymentMethod.create({ title: "Cash", type: "promise", adapter: "cash", isCash: true, enable: true }).fetch();
  await PaymentMethod.create({ title: "Card at the door", type: "promise", adapter: "terminal", enable: true }).fetch();
  methods = await PaymentMethod.find().sort("adapter");
  for (const name of ["Northam", "Eastwick", "Southby"]) {
    const city = await City.create({ name }).fetch();
    for (let left = between(8, 20); left--; ) {
      const street = await Street.createOrUpdate({ externalId: crypto.randomUUID(), name: `${title(2)} Street`, city: city.id });
      streets.push({ ...street, city: name });
    }
    for (const square of some(WORDS, 1, 3)) {
      places.push(await Place.create({ title: title(2), address: `${square} square, ${name}`, enable: true, isPickupPoint: true }).fetch());
    }
  }
  for (const [concept, sections] of Object.entries(MENUS)) await addBrand(concept, sections);
  for (let left = 3; left--; ) for (const add of [startOffer, addCode]) await add();
}

async function editDish(brand, values) {
  const dish = pick(brand.dishes);
  Object.assign(dish, await Dish.createOrUpdate({ rmsId: dish.rmsId, ...values(dish) }));
}

const MANAGEMENT = [
  addDish,
  addDish,
  startOffer,
  startOffer,
  addCode,
  (brand) => editDish(brand, ({ price }) => ({ price: price + between(1, 3) / 2 })),
  (brand) => editDish(brand, ({ price }) => ({ price: price + between(1, 3) / 2 })),
  (brand) => editDish(brand, () => ({ name: title(3) })),
  (brand) => editDish(brand, () => ({ parentGroup: pick(brand.groups).id })),
  (brand) => editDish(brand, () => ({ balance: pick([0, -1, between(60, 90)]) })),
  (brand) => editDish(brand, () => ({ isDeleted: true })),
];

const stranger = () => ({
  name: title(1),
  phone: { code: "+1", number: `${between(201, 989)}55501${between(10, 99)}` },
  device: crypto.randomUUID(),
  homes: [],
});

async function signIn(person) {
  const login = await User.getPhoneString(person.phone);
  const { password: code } = await OneTimePassword.create({ login }).fetch();
  const browser = pick(["Firefox", "Chrome", "Safari"]);
  const device = await User.login(login, person.phone, person.device, browser, undefined, code, browser, `192.0.2.${between(1, 250)}`);
  Object.assign(person, { id: device.user, signedIn: true });
  await settle();
}

async function award(person, points, reason) {
  pause(20, 40);
  book(person, points, false, reason);
  await UserBonusProgram.sync(person.id, program);
}

async function arrive() {
  if (chance(0.22)) return stranger();
  if (people.length < 10 || chance(0.27)) {
    const person = stranger();
    await signIn(person);
    await User.updateOne({ id: person.id }, { firstName: person.name, email: `user${++serial}@example.com` });
    if (chance(0.5)) await award(person, pick([5, 10]), "welcome");
    people.push(person);
    return person;
  }
  const person = popular(people);
  if (chance(0.15)) Object.assign(person, { device: crypto.randomUUID(), signedIn: false });
  if (!person.signedIn) await signIn(person);
  return person;
}

async function addressOf(person) {
  if (person.homes.length && chance(0.8)) return { ...pick(person.homes) };
  const [street, home] = [pick(streets), `${between(1, 120)}`];
  person.homes.push({ city: street.city, street: street.name, streetId: street.id, home });
  if (person.id) await UserLocation.create({ user: person.id, street: street.id, city: street.city, home, isDefault: chance(0.6) }).fetch();
  return { ...person.homes.at(-1) };
}

const linesOf = (id) => OrderDish.find({ order: id }).sort("id").populate("dish");

async function addLine(id, brand) {
  const dish = popular(brand.dishes.filter(({ isDeleted, balance }) => !isDeleted && balance));
  const extras = dish.modifiers.length ? some(dish.modifiers[0].childModifiers, 0, 2) : [];
  const modifiers = extras.map(({ modifierId }) => ({ id: modifierId, amount: popular([1, 1, 2]) }));
  await Order.addDish({ id }, dish.id, popular([1, 1, 2, 3, 4]), modifiers, "", "user");
  pause(0.2, 2);
}

async function editCart(id, brand) {
  const line = pick(await linesOf(id));
  await popular([
    () => Order.setCount({ id }, line, between(0, 5)),
    () => Order.removeDish({ id }, line, 1),
    () => addLine(id, brand),
    () => Order.setComment({ id }, line, words(2)),
    () => Order.next(id, "CART").then(() => Order.clear({ id })),
  ])();
  if (!(await linesOf(id)).length) await addLine(id, brand);
  pause(0.2, 2);
}

async function checkOut(id, person, method, spend) {
  const pickUp = (await Order.findOne({ id })).basketTotal < MINIMUM || chance(0.2);
  const details = { pickupPoint: pickUp ? pick(places).id : null, personsCount: `${between(1, 5)}`, comment: chance(0.2) ? words(4) : "" };
  await Order.updateOne({ id }, details);
  const address = pickUp ? undefined : await addressOf(person);
  await Order.check({ id }, { name: person.name, phone: person.phone }, pickUp, address, method.id, person.id, spend);
  pause(0.5, 3);
}

async function payOnline(id) {
  const payment = await Order.payment({ id });
  pause(1, 4);
  return (await PaymentDocument.doCheck({ id: payment.id })).paid;
}

// Whether the cart became an order. Paying online recounts a cart without its points, so they go with the other methods.
async function buy(id, person, brand) {
  let method = pick(methods);
  if (chance(0.15)) {
    await checkOut(id, person, method);
    await editCart(id, brand);
    if (chance(0.3)) return false;
  }
  if (method.type === "external") {
    for (let tries = between(1, 2); tries--; ) {
      await checkOut(id, person, method);
      if (await payOnline(id)) return true;
    }
    if (chance(0.5)) return false;
    method = methods.find(({ isCash }) => isCash);
  }
  const points = Math.floor(pointsOf(person));
  const { total } = await Order.findOne({ id });
  const amount = Math.min(between(Math.ceil(points / 2), points), Math.floor(total / 2));
  await checkOut(id, person, method, amount > 0 && chance(0.5) ? { bonusProgramId: program, amount } : undefined);
  if (chance(0.06)) return false;
  await Order.order({ id });
  return true;
}

async function visit() {
  const [person, brand] = [await arrive(), popular(brands)];
  const { id } = await Order.create({ deviceId: person.device, user: person.id }).fetch();
  if (chance(0.04)) return;
  for (let left = popular([1, 2, 2, 3, 3, 4, 5, 7]); left--; ) await addLine(id, brand);
  if (chance(0.25)) await Order.applyPromotionCode({ id }, chance(0.85) ? pick(codes) : pick(WORDS).toUpperCase());
  while (chance(0.35)) await editCart(id, brand);
  if (chance(0.03)) await Order.applyPromotionCode({ id }, null);
  const bought = chance(0.85) && (await buy(id, person, brand));
  await settle();
  if (!person.id) return;
  if (bought) await award(person, Math.ceil((await Order.findOne({ id })).total / 12), "cashback");
  if (chance(0.4)) await User.handleFavoriteDish(person.id, popular(brand.dishes).id);
  if (chance(0.25)) {
    await UserDevice.update({ id: person.device }, { isLoggedIn: false }).fetch();
    person.signedIn = false;
  }
  await settle();
}

async function main() {
  await start();
  await openShop();
  for (let day = 1; day <= DAYS; day++) {
    now = Math.max(now, START + day * DAY + 600 * MINUTE);
    await pick(MANAGEMENT)(pick(brands));
    if (day === DAYS / 2) await PaymentMethod.updateOne({ adapter: "terminal" }, { title: "Card on delivery" });
    for (let left = between(2, 8); left--; ) {
      pause(10, 70);
      await visit();
    }
  }
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
