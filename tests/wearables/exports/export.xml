<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE HealthData [
<!-- The list below lacks its closing bracket, as in the exports of iOS 16. -->
<!ATTLIST VisionPrescription
  type CDATA #REQUIRED
<!ELEMENT Me EMPTY>
]>
<HealthData locale="en_US">
 <Me HKCharacteristicTypeIdentifierDateOfBirth="1950-04-05"/>
 <Record type="HKQuantityTypeIdentifierHeartRate" sourceName="Ada’s Watch" unit="count/min" startDate="2026-03-01 08:00:00 -0500" endDate="2026-03-01 08:00:00 -0500" value="72">
  <MetadataEntry key="HKMetadataKeyHeartRateMotionContext" value="1"/>
 </Record>
 <Record type="HKQuantityTypeIdentifierOxygenSaturation" sourceName="Ada’s Watch" unit="%" startDate="2026-03-01 08:01:00 -0500" endDate="2026-03-01 08:01:00 -0500" value="0.97"/>
 <Record type="HKQuantityTypeIdentifierOxygenSaturation" sourceName="Ada’s Watch" unit="%" startDate="2026-03-01 08:02:00 -0500" endDate="2026-03-01 08:02:00 -0500" value="1"/>
 <Record type="HKQuantityTypeIdentifierBodyMass" sourceName="Scale" unit="lb" startDate="2026-03-01 07:00:00 -0500" endDate="2026-03-01 07:00:00 -0500" value="154.3"/>
 <Record type="HKQuantityTypeIdentifierBodyTemperature" sourceName="Health" unit="degF" startDate="2026-03-01 07:10:00 -0500" endDate="2026-03-01 07:10:00 -0500" value="101.3"/>
 <Record type="HKQuantityTypeIdentifierBloodGlucose" sourceName="Meter" unit="mmol&lt;180.1558800000541&gt;/L" startDate="2026-03-01 07:20:00 -0500" endDate="2026-03-01 07:20:00 -0500" value="5.5"/>
 <Record type="HKQuantityTypeIdentifierBloodPressureSystolic" sourceName="Cuff" unit="mmHg" startDate="2026-03-01 07:30:00 -0500" endDate="2026-03-01 07:30:00 -0500" value="142"/>
 <Record type="HKQuantityTypeIdentifierBloodPressureDiastolic" sourceName="Cuff" unit="mmHg" startDate="2026-03-01 07:30:00 -0500" endDate="2026-03-01 07:30:00 -0500" value="91"/>
 <Record type="HKQuantityTypeIdentifierStepCount" sourceName="Ada’s Watch" unit="count" startDate="2026-03-01 09:00:00 -0500" endDate="2026-03-01 09:10:00 -0500" value="1000"/>
 <Record type="HKQuantityTypeIdentifierStepCount" sourceName="iPhone" unit="count" startDate="2026-03-01 09:00:00 -0500" endDate="2026-03-01 09:10:00 -0500" value="950"/>
 <Record type="HKQuantityTypeIdentifierActiveEnergyBurned" sourceName="Ada’s Watch" unit="Cal" startDate="2026-03-01 09:00:00 -0500" endDate="2026-03-01 09:10:00 -0500" value="40"/>
 <Record type="HKCategoryTypeIdentifierSleepAnalysis" sourceName="iPhone" startDate="2026-02-28 22:00:00 -0500" endDate="2026-03-01 06:30:00 -0500" value="HKCategoryValueSleepAnalysisInBed"/>
 <Record type="HKCategoryTypeIdentifierSleepAnalysis" sourceName="Ada’s Watch" startDate="2026-02-28 22:30:00 -0500" endDate="2026-03-01 06:00:00 -0500" value="HKCategoryValueSleepAnalysisAsleepCore"/>
 <Correlation type="HKCorrelationTypeIdentifierBloodPressure" sourceName="Cuff" startDate="2026-03-01 07:30:00 -0500" endDate="2026-03-01 07:30:00 -0500">
  <Record type="HKQuantityTypeIdentifierBloodPressureSystolic" sourceName="Cuff" unit="mmHg" startDate="2026-03-01 07:30:00 -0500" endDate="2026-03-01 07:30:00 -0500" value="142"/>
  <Record type="HKQuantityTypeIdentifierBloodPressureDiastolic" sourceName="Cuff" unit="mmHg" startDate="2026-03-01 07:30:00 -0500" endDate="2026-03-01 07:30:00 -0500" value="91"/>
 </Correlation>
</HealthData>
