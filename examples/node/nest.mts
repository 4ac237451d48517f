// Start any number of these, and each report is built by one of them. Compile it as you do any Nest
// application, and run it with TSLOCK_URL set.

import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { currentLock } from 'tslock';
import { Locked, TslockModule } from 'tslock/nest';

@Injectable()
class Reports {
  @Cron('*/5 * * * * *')
  @Locked({ attempts: 3 })
  async build() {
    console.log(`built ${currentLock()?.due?.toISOString()}`);
  }
}

@Module({ imports: [ScheduleModule.forRoot(), TslockModule.forRoot()], providers: [Reports] })
class AppModule {}

await NestFactory.createApplicationContext(AppModule);
