import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.EncodeData;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.common.schema.KeyValue;
import org.apache.pulsar.common.schema.KeyValueEncodingType;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** A schema of type EXTERNAL. A registry's serializer has made the ids and the data, and Java's client carries them. */
final class External implements Schema<EncodeData> {
    /** `external` is SINGLE, INLINE or SEPARATED. Each message is a list of its halves: null, or an id and data. */
    static void run(PulsarClient client, JsonNode request) throws Exception {
        String layout = request.get("external").asText();
        if (layout.equals("SINGLE")) {
            run(client, request, new External(), halves -> halves.get(0), value -> Arrays.asList(value));
            return;
        }
        var pairs = Schema.KeyValue(new External(), new External(), KeyValueEncodingType.valueOf(layout));
        run(client, request, pairs, halves -> new KeyValue<>(halves.get(0), halves.get(1)),
                pair -> Arrays.asList(pair.getKey(), pair.getValue()));
    }

    private static <T> void run(PulsarClient client, JsonNode request, Schema<T> schema,
            Function<List<EncodeData>, T> join, Function<T, List<EncodeData>> split)
            throws Exception {
        String topic = request.get("topic").asText();
        if (request.has("messages")) {
            try (Producer<T> producer = client.newProducer(schema).topic(topic)
                    .batchingMaxPublishDelay(10, TimeUnit.SECONDS).enableBatching(request.path("batch").asBoolean()).create()) {
                for (JsonNode message : request.get("messages")) {
                    var halves = new ArrayList<EncodeData>();
                    for (JsonNode half : message) {
                        halves.add(half.isNull() ? null : new EncodeData(half.get(1).binaryValue(), half.get(0).binaryValue()));
                    }
                    producer.sendAsync(join.apply(halves));
                }
                producer.flush();
            }
            return;
        }
        var received = new ArrayList<List<List<byte[]>>>();
        try (Consumer<T> consumer = client.newConsumer(schema).topic(topic).subscriptionName("java")
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe()) {
            while (received.size() < request.get("count").asInt()) {
                var halves = split.apply(consumer.receive(60, TimeUnit.SECONDS).getValue());
                received.add(halves.stream().map(half -> half == null ? null : List.of(half.schemaId(), half.data())).toList());
            }
        }
        new ObjectMapper().writeValue(new File(request.get("into").asText()), received);
    }

    @Override
    public SchemaInfo getSchemaInfo() {
        return SchemaInfo.builder().name("").type(SchemaType.EXTERNAL).schema(new byte[0]).properties(Map.of()).build();
    }

    @Override
    public byte[] encode(EncodeData value) {
        return value.data();
    }

    @Override
    public EncodeData encode(String topic, EncodeData value) {
        return value;
    }

    @Override
    public EncodeData decode(String topic, byte[] data, byte[] schemaId) {
        return new EncodeData(data, schemaId);
    }

    @Override
    public EncodeData decode(String topic, ByteBuffer buffer, byte[] schemaId) {
        byte[] data = new byte[buffer.remaining()];
        buffer.get(data);
        return decode(topic, data, schemaId);
    }

    @Override
    public boolean supportSchemaVersioning() {
        return true;
    }

    @Override
    public Schema<EncodeData> clone() {
        return this;
    }
}
