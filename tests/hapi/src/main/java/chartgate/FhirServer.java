package chartgate;

import ca.uhn.fhir.batch2.api.IJobMaintenanceService;
import ca.uhn.fhir.batch2.jobs.export.BulkDataExportProvider;
import ca.uhn.fhir.context.FhirContext;
import ca.uhn.fhir.context.support.IValidationSupport;
import ca.uhn.fhir.jpa.api.config.JpaStorageSettings;
import ca.uhn.fhir.jpa.api.dao.IFhirSystemDao;
import ca.uhn.fhir.jpa.provider.JpaCapabilityStatementProvider;
import ca.uhn.fhir.jpa.provider.JpaSystemProvider;
import ca.uhn.fhir.jpa.search.DatabaseBackedPagingProvider;
import ca.uhn.fhir.rest.api.EncodingEnum;
import ca.uhn.fhir.rest.server.RestfulServer;
import ca.uhn.fhir.rest.server.provider.ResourceProviderFactory;
import ca.uhn.fhir.rest.server.util.ISearchParamRegistry;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** {@code run server PORT}: an empty HAPI FHIR R4 server on loopback. Prints its base URL when ready. */
public final class FhirServer {
  public static void main(String[] args) {
    try {
      var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
      var storage = new AnnotationConfigApplicationContext(Storage.class);
      int port = serve(restApi(storage), address);
      hurryExports(storage);
      System.out.println("http://127.0.0.1:" + port + "/fhir");
    } catch (Exception failure) {
      // HAPI's scheduler threads would otherwise keep a server that never started alive.
      failure.printStackTrace();
      System.exit(1);
    }
  }

  private static RestfulServer restApi(ApplicationContext storage) {
    var api = new RestfulServer(storage.getBean(FhirContext.class));
    api.setDefaultResponseEncoding(EncodingEnum.JSON);
    api.registerProviders(storage.getBean(ResourceProviderFactory.class).createProviders());
    api.registerProvider(storage.getBean(JpaSystemProvider.class));
    api.registerProvider(storage.getBean(BulkDataExportProvider.class));
    api.setPagingProvider(storage.getBean(DatabaseBackedPagingProvider.class));
    api.setServerConformanceProvider(new JpaCapabilityStatementProvider(
        api,
        storage.getBean(IFhirSystemDao.class),
        storage.getBean(JpaStorageSettings.class),
        storage.getBean(ISearchParamRegistry.class),
        storage.getBean(IValidationSupport.class)));
    return api;
  }

  private static int serve(RestfulServer api, InetSocketAddress address) throws Exception {
    var servlet = new ServletHolder(api);
    servlet.setInitOrder(0);
    var handler = new ServletContextHandler();
    handler.addServlet(servlet, "/fhir/*");
    var jetty = new Server(address);
    jetty.setHandler(handler);
    jetty.start();
    return jetty.getURI().getPort();
  }

  /** Left alone, HAPI moves a job on to its next step once a minute. */
  private static void hurryExports(ApplicationContext storage) {
    var jobs = storage.getBean(IJobMaintenanceService.class);
    var timer = new ThreadPoolTaskScheduler();
    timer.initialize();
    timer.scheduleWithFixedDelay(jobs::runActiveJobMaintenancePass, Duration.ofMillis(500));
  }
}
