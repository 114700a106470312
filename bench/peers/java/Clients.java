import java.io.File;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import org.apache.avro.reflect.Nullable;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.schema.SchemaDefinition;
import org.apache.pulsar.shade.com.fasterxml.jackson.databind.ObjectMapper;

/**
 * Clients orders FILE: writes the orders that every client sends.
 * Clients produce|consume bytes|avro URL TOPIC MESSAGES: prints the CPU nanoseconds for each message, and a checksum.
 */
final class Clients {
    private static final int ORDERS = 10_000;
    private static final int MESSAGES_PER_ACK = 1000;

    private static long checksum;
    private static long nanosAtMiddle;

    public static void main(String[] args) throws Exception {
        var orders = new ArrayList<Order>();
        for (long id = 1; id <= ORDERS; id++) orders.add(Order.of(Orders.order(id)));
        if (args[0].equals("orders")) {
            new ObjectMapper().writeValue(new File(args[1]), orders);
            return;
        }
        Schema<Order> avro = Schema.AVRO(SchemaDefinition.<Order>builder().withPojo(Order.class).withAlwaysAllowNull(false).build());
        if (args[1].equals("avro")) run(args, avro, orders, order -> order.total_cents);
        else run(args, Schema.BYTES, orders.stream().map(avro::encode).toList(), payload -> payload.length);
    }

    private static <T> void run(String[] args, Schema<T> schema, List<T> values, ToLongFunction<T> amount) throws Exception {
        int messages = Integer.parseInt(args[4]);
        try (PulsarClient client = PulsarClient.builder().serviceUrl(args[2]).ioThreads(1).listenerThreads(1).build()) {
            if (args[0].equals("produce")) {
                try (Producer<T> producer = client.newProducer(schema).topic(args[3]).batchingMaxMessages(1000)
                        .batchingMaxBytes(128 << 10).batchingMaxPublishDelay(10, TimeUnit.MILLISECONDS)
                        .blockIfQueueFull(true).sendTimeout(0, TimeUnit.SECONDS).create()) {
                    for (int index = 0; index < messages; index++) {
                        T value = values.get(index % ORDERS);
                        count(index, messages, amount.applyAsLong(value));
                        producer.sendAsync(value);
                    }
                    producer.flush();
                }
            } else {
                try (Consumer<T> consumer = client.newConsumer(schema).topic(args[3]).subscriptionName("bench")
                        .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest)
                        .receiverQueueSize(10_000).poolMessages(true).subscribe()) {
                    for (int index = 0; index < messages; index++) {
                        Message<T> message = consumer.receive();
                        count(index, messages, amount.applyAsLong(message.getValue()));
                        if ((index + 1) % MESSAGES_PER_ACK == 0) consumer.acknowledgeCumulativeAsync(message);
                        message.release();
                    }
                }
            }
            System.out.println((cpuNanos() - nanosAtMiddle) / (messages - messages / 2) + " " + checksum);
        }
    }

    /** CPU time counts from the middle of the run, by which the JVM has warmed up. */
    private static void count(int index, int messages, long amount) {
        if (index == messages / 2) nanosAtMiddle = cpuNanos();
        checksum += amount;
    }

    private static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    public enum Status { PLACED, PAID, SHIPPED, DELIVERED, CANCELLED }

    public static final class Address {
        public String street, city, postal_code, country;
    }

    public static final class Item {
        public String sku;
        public int quantity;
        public long unit_cents;
    }

    public static final class Order {
        public long id, created_at, updated_at, customer_id, total_cents;
        public String order_uuid, customer_email, channel, currency, payment_method, tax;
        @Nullable public Long shipped_at;
        @Nullable public String coupon;
        public Status status;
        public double weight_kg, risk_score;
        public boolean gift;
        public Address address;
        public List<Item> items;
        public Map<String, String> tags;

        static Order of(shop.Order source) {
            var order = new Order();
            order.id = source.getId();
            order.order_uuid = source.getOrderUuid();
            order.created_at = Orders.millis(source.getCreatedAt());
            order.updated_at = Orders.millis(source.getUpdatedAt());
            order.shipped_at = source.hasShippedAt() ? Orders.millis(source.getShippedAt()) : null;
            order.customer_id = source.getCustomerId();
            order.customer_email = source.getCustomerEmail();
            order.status = Status.valueOf(source.getStatus().name());
            order.channel = source.getChannel();
            order.currency = source.getCurrency();
            order.payment_method = source.getPaymentMethod();
            order.total_cents = source.getTotalCents();
            order.tax = source.getTax();
            order.weight_kg = source.getWeightKg();
            order.risk_score = source.getRiskScore();
            order.gift = source.getGift();
            order.coupon = source.hasCoupon() ? source.getCoupon() : null;
            order.address = new Address();
            order.address.street = source.getAddress().getStreet();
            order.address.city = source.getAddress().getCity();
            order.address.postal_code = source.getAddress().getPostalCode();
            order.address.country = source.getAddress().getCountry();
            order.items = new ArrayList<>();
            for (shop.Item from : source.getItemsList()) {
                var item = new Item();
                item.sku = from.getSku();
                item.quantity = from.getQuantity();
                item.unit_cents = from.getUnitCents();
                order.items.add(item);
            }
            order.tags = new HashMap<>(source.getTagsMap());
            return order;
        }
    }
}
