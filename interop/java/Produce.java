import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.transaction.Transaction;
import org.apache.pulsar.client.impl.schema.AbstractSchema;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** Produce URL: does what each line of JSON on standard input asks with Pulsar's Java client, and says how it went. */
public final class Produce {
    private Produce() {}

    public static void main(String[] args) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (PulsarClient client = PulsarClient.builder().serviceUrl(args[0]).enableTransaction(true).build()) {
            for (String line = requests.readLine(); line != null; line = requests.readLine()) {
                JsonNode request = new ObjectMapper().readTree(line);
                try {
                    String topic = request.get("topic").asText();
                    if (request.has("action")) Samples.run(client, request.get("action").asText(), request.get("name").asText(), topic);
                    else if (request.has("relay")) relay(client, request);
                    else if (request.has("external")) External.run(client, request);
                    else if (request.has("pojo")) sendPojo(client, request);
                    else sendBytes(client, request);
                    System.out.println("ok");
                } catch (Exception failure) {
                    failure.printStackTrace();
                    System.out.println("failed: " + failure);
                }
            }
        }
    }

    /** The client derives the schema from the class and encodes the object itself. */
    private static void sendPojo(PulsarClient client, JsonNode request) throws Exception {
        Schema<Pojo> schema = request.get("pojo").asText().equals("AVRO") ? Schema.AVRO(Pojo.class) : Schema.JSON(Pojo.class);
        try (Producer<Pojo> producer = client.newProducer(schema).topic(request.get("topic").asText()).create()) {
            producer.send(Pojo.sample());
            producer.send(new Pojo());
        }
    }

    /** Sends under whatever schema the topic has, and prints the version and one field of each of its messages. */
    private static void relay(PulsarClient client, JsonNode request) throws Exception {
        String topic = request.get("topic").asText();
        try (Producer<byte[]> producer = client.newProducer(Schema.AUTO_PRODUCE_BYTES()).topic(topic).create()) {
            producer.send(request.get("relay").binaryValue());
        }
        try (var reader = client.newReader(Schema.AUTO_CONSUME()).topic(topic).startMessageId(MessageId.earliest).create()) {
            while (reader.hasMessageAvailable()) {
                var message = reader.readNext();
                Object field = message.getValue().getField(request.get("field").asText());
                System.out.println("read " + ByteBuffer.wrap(message.getSchemaVersion()).getLong() + " " + field);
            }
        }
    }

    private static void sendBytes(PulsarClient client, JsonNode request) throws Exception {
        var info = SchemaInfo.builder().name("").properties(Map.of())
                .type(SchemaType.valueOf(request.get("type").asText()))
                .schema(request.get("schema").asText().getBytes(StandardCharsets.UTF_8));
        int batch = request.path("batch").asInt();
        int chunk = request.path("chunk").asInt();
        var builder = client.newProducer(new Encoded(info.build()))
                .topic(request.get("topic").asText())
                .compressionType(CompressionType.valueOf(request.path("compression").asText("NONE")))
                .enableBatching(batch > 0)
                .batchingMaxMessages(batch)
                .batchingMaxPublishDelay(10, TimeUnit.SECONDS)
                .enableChunking(chunk > 0)
                .blockIfQueueFull(true)
                .sendTimeout(0, TimeUnit.SECONDS);
        if (chunk > 0) builder.chunkMaxMessageSize(chunk);
        String ending = request.path("transaction").asText();
        Transaction transaction = ending.isEmpty() ? null : client.newTransaction().build().get();
        try (Producer<byte[]> producer = builder.create()) {
            var sent = new ArrayList<CompletableFuture<?>>();
            for (JsonNode value : request.get("values")) {
                var message = transaction == null ? producer.newMessage() : producer.newMessage(transaction);
                if (request.has("key")) message.keyBytes(request.get("key").binaryValue()).property("from", "java").eventTime(1000);
                sent.add(message.value(value.isNull() ? null : value.binaryValue()).sendAsync());
            }
            producer.flush();
            sent.forEach(CompletableFuture::join);
        }
        if (ending.equals("commit")) transaction.commit().get();
        if (ending.equals("abort")) transaction.abort().get();
    }

    /** Declares a schema for values that are encoded already, well or badly. */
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
        public byte[] decode(io.netty.buffer.ByteBuf value) {
            throw new UnsupportedOperationException();
        }
    }
}
