import com.google.protobuf.Field;
import com.google.protobuf.Option;
import java.nio.charset.StandardCharsets;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.HashingScheme;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.impl.schema.StringSchema;
import org.apache.pulsar.common.schema.KeyValue;
import org.apache.pulsar.common.schema.KeyValueEncodingType;

/** Values of each of Pulsar's schema types, which Java's client writes and expects with its own codecs. */
public final class Samples {
    private static final Map<String, Case<?>> CASES = new HashMap<>();

    public enum Level { LOW, HIGH }

    public static final class Reading {
        public String name = "é";
        public Level level = Level.HIGH;
        public Instant at;
        public LocalDate day;
        public List<Integer> counts;
        public byte[] raw = {0, -1};
        public double ratio = 0.5;

        static Reading of(Instant at, LocalDate day) {
            var reading = new Reading();
            reading.at = at;
            reading.day = day;
            reading.counts = List.of(1, 2);
            return reading;
        }

        @Override
        public String toString() {
            return Arrays.deepToString(new Object[] {name, level, at, day, counts, raw, ratio});
        }
    }

    private record Case<T>(Schema<T> schema, List<T> values) {
        void write(PulsarClient client, String topic) throws Exception {
            try (Producer<T> producer = client.newProducer(schema).topic(topic).create()) {
                for (T value : values) producer.send(value);
            }
        }

        void check(PulsarClient client, String topic) throws Exception {
            try (Consumer<T> consumer = subscribe(client, schema, topic)) {
                for (T value : values) expect(show(value), show(next(consumer).getValue()));
            }
        }
    }

    static {
        long later = 1_700_000_000_123L;
        Instant early = Instant.ofEpochMilli(-500);
        LocalDate day = LocalDate.of(2024, 2, 29);
        LocalTime time = LocalTime.of(13, 45, 30, 123_456_789);
        add("boolean", Schema.BOOL, List.of(true, false));
        add("int8", Schema.INT8, List.of(Byte.MIN_VALUE, (byte) 7));
        add("int16", Schema.INT16, List.of(Short.MIN_VALUE, (short) 7));
        add("int32", Schema.INT32, List.of(Integer.MIN_VALUE, 7));
        add("int64", Schema.INT64, List.of(Long.MIN_VALUE, 7L));
        add("float", Schema.FLOAT, List.of(1.5f, Float.NEGATIVE_INFINITY));
        add("double", Schema.DOUBLE, List.of(0.1, Double.POSITIVE_INFINITY));
        add("bytes", Schema.BYTES, List.of(new byte[] {0, -1}, new byte[0]));
        add("string", Schema.STRING, List.of("é🧊", ""));
        add("utf16", new StringSchema(StandardCharsets.UTF_16), List.of("é🧊", ""));
        add("latin1", new StringSchema(StandardCharsets.ISO_8859_1), List.of("é"));
        add("date", Schema.DATE, List.of(new Date(later), new Date(-500)));
        add("time", Schema.TIME, List.of(new Time(later), new Time(-500)));
        add("timestamp", Schema.TIMESTAMP, List.of(new Timestamp(later), new Timestamp(-500)));
        add("instant", Schema.INSTANT, List.of(Instant.ofEpochSecond(1_700_000_000, 123_456_789), early));
        add("local_date", Schema.LOCAL_DATE, List.of(day));
        add("local_time", Schema.LOCAL_TIME, List.of(time));
        add("local_date_time", Schema.LOCAL_DATE_TIME, List.of(LocalDateTime.of(day, time)));

        Reading reading = Reading.of(early, day);
        add("avro", Schema.AVRO(Reading.class), List.of(reading, Reading.of(null, null)));
        add("json", Schema.JSON(Reading.class), List.of(reading, Reading.of(null, null)));
        Field field = Field.newBuilder().setKind(Field.Kind.TYPE_STRING).setNumber(-1).setName("f")
                .addOptions(Option.newBuilder().setName("o")).build();
        add("protobuf", Schema.PROTOBUF(Field.class), List.of(field));
        add("protobuf_native", Schema.PROTOBUF_NATIVE(Field.class), List.of(field));

        List<KeyValue<Long, Reading>> pairs = List.of(
                new KeyValue<>(1L, reading), new KeyValue<>(null, reading), new KeyValue<>(2L, null), new KeyValue<>(null, null));
        add("inline", Schema.KeyValue(Schema.INT64, Schema.AVRO(Reading.class), KeyValueEncodingType.INLINE), pairs);
        add("separated", Schema.KeyValue(Schema.INT64, Schema.AVRO(Reading.class), KeyValueEncodingType.SEPARATED), pairs);
        add("record_key", Schema.KeyValue(Schema.JSON(Reading.class), Schema.STRING, KeyValueEncodingType.SEPARATED),
                List.of(new KeyValue<>(reading, "é")));
    }

    private Samples() {}

    private static <T> void add(String name, Schema<T> schema, List<T> values) {
        CASES.put(name, new Case<>(schema, values));
    }

    static void run(PulsarClient client, String action, String name, String topic) throws Exception {
        switch (action) {
            case "write" -> CASES.get(name).write(client, topic);
            case "check" -> CASES.get(name).check(client, topic);
            case "route" -> route(client, HashingScheme.valueOf(name), topic);
            case "check metadata" -> checkMetadata(client, topic);
            default -> throw new IllegalArgumentException(action);
        }
    }

    private static void route(PulsarClient client, HashingScheme scheme, String topic) throws Exception {
        try (Producer<byte[]> producer = client.newProducer().topic(topic).hashingScheme(scheme).create()) {
            for (int number = 0; number < 100; number++) {
                producer.newMessage().key("é🧊".repeat(number % 3) + "key".repeat(number % 5) + number).value(new byte[0]).sendAsync();
                producer.newMessage().keyBytes(new byte[] {(byte) number, -1}).value(new byte[0]).sendAsync();
            }
            producer.flush();
        }
    }

    private static void checkMetadata(PulsarClient client, String topic) throws Exception {
        try (Consumer<String> consumer = subscribe(client, Schema.STRING, topic)) {
            for (int producer = 0; producer < 10; producer++) {
                Message<String> full = next(consumer), tombstone = next(consumer);
                expect(List.of("ice".repeat(1000), "k", Map.of("from", "rust"), 1000L),
                        List.of(full.getValue(), full.getKey(), full.getProperties(), full.getEventTime()));
                expect("null [0, -1]", tombstone.getValue() + " " + Arrays.toString(tombstone.getKeyBytes()));
            }
        }
    }

    private static <T> Consumer<T> subscribe(PulsarClient client, Schema<T> schema, String topic) throws Exception {
        return client.newConsumer(schema).topic(topic).subscriptionName("java")
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe();
    }

    private static <T> Message<T> next(Consumer<T> consumer) throws Exception {
        return Objects.requireNonNull(consumer.receive(30, TimeUnit.SECONDS), "no message came");
    }

    private static String show(Object value) {
        if (value instanceof KeyValue<?, ?> pair) return show(pair.getKey()) + " => " + show(pair.getValue());
        if (value instanceof Date date) return date.getClass() + " " + date.getTime();
        return value instanceof byte[] bytes ? Arrays.toString(bytes) : String.valueOf(value);
    }

    private static void expect(Object expected, Object found) {
        if (!expected.equals(found)) throw new IllegalStateException("expected " + expected + ", found " + found);
    }
}
