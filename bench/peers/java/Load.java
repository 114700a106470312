import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.impl.schema.AbstractSchema;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;
import org.apache.pulsar.shade.io.netty.buffer.ByteBuf;
import shop.Order;

/** Load URL TOPIC FORMAT RECORDS AVSC: sends orders 1 to RECORDS and prints their checksums. */
final class Load {
    /** Beyond so many partitions, each gets a run of orders at a time, so that its batches are as full. */
    private static final int FEW_PARTITIONS = 4;
    private static final int RUN = 1000;
    private static final int BATCH_BYTES = 128 << 10;
    private static final int LINGER_MILLIS = 1000;
    private static final String KAFKA = "kafka://";
    private static final AtomicLong acknowledged = new AtomicLong();

    private interface Sender {
        void send(int partition, byte[] value);
    }

    public static void main(String[] args) throws Exception {
        long records = Long.parseLong(args[3]);
        String sums = args[0].startsWith(KAFKA)
                ? kafka(args[0].substring(KAFKA.length()), args[1], args[2], records)
                : pulsar(args[0], args[1], args[2], records, Path.of(args[4]));
        if (acknowledged.get() != records) throw new IllegalStateException("the broker took only " + acknowledged);
        System.out.println(sums);
    }

    private static String fill(String format, long records, int partitions, Sender sender) throws Exception {
        long ids = 0, cents = 0, bytes = 0;
        for (long id = 1; id <= records; id++) {
            Order order = Orders.order(id);
            byte[] value = Encoders.encode(format.equals("schemaless") ? "json" : format, order);
            sender.send((int) ((partitions > FEW_PARTITIONS ? id / RUN : id) % partitions), value);
            ids += id;
            cents += order.getTotalCents();
            bytes += value.length;
        }
        return "{\"count\": %s, \"sum_id\": %s, \"sum_total_cents\": %s, \"payload_bytes\": %s}"
                .formatted(records, ids, cents, bytes);
    }

    private static void acknowledge(Object receipt, Throwable failure) {
        if (failure == null) acknowledged.incrementAndGet();
    }

    private static String kafka(String address, String topic, String format, long records) throws Exception {
        try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", address))) {
            var kept = new NewTopic(topic, FEW_PARTITIONS, (short) 1).configs(Map.of("retention.ms", "-1"));
            admin.createTopics(List.of(kept)).all().get();
        }
        Map<String, Object> config = Map.of(
                "bootstrap.servers", address,
                "compression.type", "lz4",
                "batch.size", BATCH_BYTES,
                "linger.ms", LINGER_MILLIS,
                // With more in flight, a first batch refused by a new partition can be overtaken.
                "max.in.flight.requests.per.connection", 1);
        try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
            return fill(format, records, FEW_PARTITIONS, (partition, value) ->
                    producer.send(new ProducerRecord<>(topic, partition, null, value), Load::acknowledge));
        }
    }

    /** The partitioned topic must exist. */
    private static String pulsar(String url, String topic, String format, long records, Path avsc) throws Exception {
        SchemaInfo info = format.equals("protobuf")
                ? Schema.PROTOBUF_NATIVE(Order.class).getSchemaInfo()
                : format.equals("schemaless") ? Schema.BYTES.getSchemaInfo()
                : SchemaInfo.builder().name("orders").properties(Map.of()).schema(Files.readAllBytes(avsc))
                        .type(format.equals("avro") ? SchemaType.AVRO : SchemaType.JSON).build();
        try (PulsarClient client = PulsarClient.builder().serviceUrl(url).build()) {
            var producers = new ArrayList<Producer<byte[]>>();
            for (String partition : client.getPartitionsForTopic(topic, false).get()) {
                producers.add(client.newProducer(new Encoded(info))
                        .topic(partition)
                        .compressionType(CompressionType.LZ4)
                        .batchingMaxBytes(BATCH_BYTES)
                        .batchingMaxPublishDelay(LINGER_MILLIS, TimeUnit.MILLISECONDS)
                        .blockIfQueueFull(true)
                        .sendTimeout(0, TimeUnit.SECONDS)
                        .create());
            }
            var last = new ArrayList<CompletableFuture<?>>(Collections.nCopies(producers.size(), null));
            String sums = fill(format, records, producers.size(), (partition, value) ->
                    last.set(partition, producers.get(partition).sendAsync(value).whenComplete(Load::acknowledge)));
            for (var producer : producers) producer.flush();
            for (var sent : last) if (sent != null) sent.join();
            return sums;
        }
    }

    /** Declares a schema for values that are encoded already. */
    private static final class Encoded extends AbstractSchema<byte[]> {
        private final SchemaInfo info;

        Encoded(SchemaInfo info) {
            this.info = info;
        }

        @Override
        public SchemaInfo getSchemaInfo() {
            return info;
        }

        @Override
        public byte[] encode(byte[] value) {
            return value;
        }

        @Override
        public byte[] decode(ByteBuf value) {
            throw new UnsupportedOperationException();
        }
    }
}
